package record

import (
	"errors"
	"io"
)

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
	r.sharing = true
	for _, w := range []io.Writer{io.Discard, out} {
		in, err := open()
		if err != nil {
			return done, err
		}
		r.replaced = 0
		if err := errors.Join(r.copy(w, in), in.Close()); err != nil {
			return done, err
		}
		done.Replaced, done.CutShort = r.replaced, in.CutShort()
	}
	for _, rule := range r.rules {
		if !rule.used {
			done.Unused = append(done.Unused, rule.text)
		}
	}
	return done, nil
}

func (r *Redactor) copy(out io.Writer, in *Reader) error {
	// A recording that was made by hand may hold credentials that the proxy would have masked.
	masker := NewMasker()
	masker.salt = r.salt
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
