package fuzz

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file says what a run did not test. A refusal shows only that a tool checks its input, not what it does with it.

var notReached = wire.NotTested{What: "the tools and methods that had no call", Why: "the run ended before their turn"}

// gap returns why the subject counts as not tested, or nil. A method that the server always refuses is just not offered.
func (f *Fuzzer) gap(s *subject) *wire.NotTested {
	n := &wire.NotTested{What: "tool " + s.Name}
	if s.Method {
		n.What = "method " + s.Name
	}
	calls := human.Count(s.Calls, "call")
	switch {
	case s.Status != "" || s.OK+s.Crashed+s.Hung > 0:
		return nil
	case s.Calls == 0 && s.Blocked > 0:
		n.Why, n.Enable = "no harmless arguments were found for "+s.Name, "--from a recording of harmless calls"
	case s.Calls == 0:
		*n = notReached
		if f.ranOutOfTime {
			n.Enable = "a longer --for"
		}
	case s.isLockedOut():
		n.Why, n.Enable = fmt.Sprintf("%s got only 401 in %s", s.Name, calls), credentialFlags
	case s.Method:
		return nil
	default:
		n.Why, n.Enable = fmt.Sprintf("%s had no success in %s", s.Name, calls), "--from a recording in which it succeeds"
		if s.firstRefusal != "" {
			n.Why += fmt.Sprintf("; it said %q", s.firstRefusal)
		}
	}
	return n
}

// checkCoverage returns an error if the run tested next to nothing. Protocol mode alone is enough only if that is all that
// was asked for, or the server has no tools.
func (f *Fuzzer) checkCoverage() error {
	var tools, methods, lockedOut, triedTool bool
	for _, s := range f.subjects {
		tested := f.gap(s) == nil
		tools = tools || tested && !s.Method
		methods = methods || tested && s.Method
		triedTool = triedTool || !s.Method
		lockedOut = lockedOut || s.isLockedOut() && !s.Method
	}
	switch {
	case tools:
		return nil
	case lockedOut:
		return errors.New("no tool was tested: the server answers 401; give credentials with " + credentialFlags)
	case triedTool:
		return errors.New("next to nothing was tested: no call of a tool succeeded; give real arguments with --from")
	case len(f.subjects) == 0:
		return errors.New("nothing was tested: no tool may be called; allow some with --tool or --all-tools")
	case len(f.safety.Skipped) > 0:
		return errors.New("no tool was tested: none is marked read-only; allow some with --tool or --all-tools, or give --mode protocol")
	case methods:
		return nil
	}
	return errors.New("nothing was tested: no request got through")
}

func (f *Fuzzer) noteUntested(n wire.NotTested) {
	if !slices.Contains(f.untested, n) && len(f.untested) < 50 {
		f.untested = append(f.untested, n)
	}
}
