package record

import (
	"errors"
	"io"

	"github.com/mcpmitm/mcpmitm/internal/secret"
)

// Placeholder is the regular expression for what stands in a message in place of a secret. In one recording, equal
// secrets have equal placeholders.
const Placeholder = secret.Placeholder

// Redactor replaces secrets in what a Writer writes. Equal secrets get equal placeholders, so that a value which one side
// hands out and the other sends back still pairs up. It serves one Writer.
type Redactor struct{ secrets secret.Redactor }

// NewRedactor returns a Redactor for the given rules alone. Each is a path in a message, such as params.arguments.pin,
// or a regular expression.
func NewRedactor(rules []string) (*Redactor, error) {
	secrets, err := secret.NewRedactor(rules)
	if err != nil {
		return nil, err
	}
	return &Redactor{*secrets}, nil
}

// Redaction says what Redact did.
type Redaction struct {
	Replaced int      // the number of places
	Unused   []string // the rules that matched nothing
	CutShort string   // as from Reader.CutShort
}

// Redact copies a recording for sharing. Beside what the rules match, it replaces session ids and whatever looks like a
// secret. It opens the recording twice: first to learn the secrets, so that each is also found before the place that
// gives it away.
func Redact(out io.Writer, open func() (*Reader, error), rules []string) (Redaction, error) {
	var done Redaction
	r, err := NewRedactor(rules)
	if err != nil {
		return done, err
	}
	r.secrets.Sharing = true
	for _, w := range []io.Writer{io.Discard, out} {
		in, err := open()
		if err != nil {
			return done, err
		}
		r.secrets.Replaced = 0
		if err := errors.Join(r.copy(w, in), in.Close()); err != nil {
			return done, err
		}
		done.Replaced, done.CutShort = r.secrets.Replaced, in.CutShort()
	}
	done.Unused = r.secrets.UnusedRules()
	return done, nil
}

func (r *Redactor) copy(out io.Writer, in *Reader) error {
	// A recording that was made by hand may hold credentials that the proxy would have masked.
	masker := r.secrets.NewMasker()
	masker.Learn(in.Header.Target)
	w := NewWriter(out, in.Header, r)
	for e, err := range in.Events() {
		if err != nil {
			return err
		}
		masker.Mask(e)
		if err := w.Write(e); err != nil {
			return err
		}
	}
	return w.Flush()
}
