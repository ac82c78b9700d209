package fuzz

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// bug is one thing that is wrong with the server, however many inputs ran into it.
type bug struct {
	key      string // two inputs whose findings have the same key show the same bug
	subject  *subject
	finding  wire.Finding // without an ID if a fresh server did not confirm it
	reported bool         // it is confirmed and not silenced
	triggers [][]trigger  // one list for each shrunk input that led here
	variants []string     // for a bug with a groupKey, the ways in which it showed, in order
	caveat   string       // why the finding is less sure than usual
}

// groupKey returns the key of a bug that is known without shrinking, or "". All broken envelopes go through one parser,
// whatever their method, and a tool that does not validate has one bug, not one for each property.
func groupKey(in input, id string) string {
	switch {
	case in.breakage != "":
		return id + " envelope"
	case id == idAcceptedInvalid, id == idInternalError && in.invalid != nil:
		return id + " invalid " + in.subject.Name
	}
	return ""
}

// bugKey returns the key of the bug that shrunk inputs show.
func bugKey(inputs []input, triggers []trigger, id string) string {
	if len(inputs) > 1 {
		return id + " sequence " + inputs[0].subject.Name
	}
	// The positions in an array make no difference.
	fields := strings.Map(func(r rune) rune {
		if '0' <= r && r <= '9' {
			return -1
		}
		return r
	}, fieldsOf(triggers))
	return cmp.Or(groupKey(inputs[0], id), id+" "+inputs[0].subject.Name+" "+fields)
}

// variantOf says in what an input differs from others with the same groupKey.
func variantOf(in input) string {
	if in.breakage != "" {
		return in.breakage
	}
	return in.Path.String() + " " + in.Note
}

// knownBug returns the bug that evidently lies behind an input's finding, or nil.
func (f *Fuzzer) knownBug(in input, id string) *bug {
	key := groupKey(in, id)
	// When shrinking keeps leading to known bugs, it is enough that the same fields are there.
	anyValues := in.subject.rediscoveries >= 4 && in.subject.investigated[id+in.Path.String()]
	for _, b := range f.bugs {
		var known bool
		switch {
		case key == "":
			known = b.subject == in.subject && strings.HasPrefix(b.key, id+" ") && b.explains(in, anyValues)
		case in.breakage != "" && isFatal(id):
			known = b.key == key && slices.Contains(b.variants, in.breakage)
		default:
			known = b.key == key
		}
		if known {
			return b
		}
	}
	return nil
}

// explains reports whether an input has all the triggers of one that was shrunk to this bug.
func (b *bug) explains(in input, anyValues bool) bool {
	if !strings.HasPrefix(b.key, b.finding.ID+" "+b.subject.Name+" ") {
		return false // its key is that of a group or a sequence, and has no fields
	}
	lacks := func(t trigger) bool { return !t.isIn(in, b.finding.ID, anyValues) }
	for _, triggers := range b.triggers {
		if (len(triggers) > 0 || in.invalid == nil) && !slices.ContainsFunc(triggers, lacks) {
			return true
		}
	}
	return false
}

// knownToStopServer reports whether an input would only cost a timeout or a restart to show what is known.
func (f *Fuzzer) knownToStopServer(in input) bool {
	brokenEnvelope := in.breakage != ""
	causes := func(id string) bool {
		b := f.knownBug(in, id)
		return b != nil && (brokenEnvelope || b.explains(in, id == idHang && b.finding.Count > 5))
	}
	return causes(idHang) || (brokenEnvelope || in.subject.Crashed >= 10) && causes(idCrash)
}

// countRepeat notes that another input ran into the bug.
func (b *bug) countRepeat(in input) {
	b.finding.Count++
	variant := variantOf(in)
	if groupKey(in, b.finding.ID) != "" && !slices.Contains(b.variants, variant) && len(b.variants) < 100 {
		b.variants = append(b.variants, variant)
	}
	b.countAgainst(in.subject)
}

// countAgainst makes a subject's status in the report show the bug.
func (b *bug) countAgainst(s *subject) {
	if b.reported {
		s.Status = s.Status.After(b.finding.Severity)
	}
}

func (b *bug) findingWithVariants() wire.Finding {
	found := b.finding
	if len(b.variants) > 1 {
		found.Message += also(b.variants[1:])
	}
	return found
}

// also returns the clause that names the first few other cases, or "" for none.
func also(others []string) string {
	const shown = 4
	switch {
	case len(others) == 0:
		return ""
	case len(others) > shown:
		return fmt.Sprintf("; also %s and %d more", strings.Join(others[:shown], ", "), len(others)-shown)
	}
	return "; also " + strings.Join(others, ", ")
}
