package fuzz

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
)

// This file notices that the server has stopped letting the run in. Its refusals then say nothing about the inputs.

const credentialFlags = "--bearer or --header"

var errExpired = errors.New("the credentials have stopped working: the server now answers 401; renew them with " + credentialFlags)

// access is whether a subject's calls get past the server's check of credentials.
type access struct {
	admitted     bool   // one did
	unauthorized bool   // one got 401
	lastGood     *input // the latest legal input that succeeded
}

func (a access) isLockedOut() bool { return !a.admitted && a.unauthorized }

// checkAccess returns an error if the last of some inputs were turned away, and so is one that had succeeded.
func (f *Fuzzer) checkAccess(ctx context.Context, sent []input, verdicts []verdict) error {
	denied := false
	for i, v := range verdicts {
		in, s := sent[i], sent[i].subject
		is401 := v.refusal.status == http.StatusUnauthorized
		s.unauthorized = s.unauthorized || is401
		s.admitted = s.admitted || !is401 && v.outcome != unanswered
		denied = v.denial != "" || denied && v.outcome != answered
		if v.outcome == answered && !in.isIllegal() && !in.optional && !in.waits && in.subject.Name != "initialize" {
			s.lastGood, f.lastGood = &in, &in
		}
	}
	if !denied {
		return nil
	}
	if good := cmp.Or(sent[0].subject.lastGood, f.lastGood); good != nil {
		return f.confirmAccess(ctx, *good)
	}
	return nil
}

// confirmAccess repeats an input that has succeeded. A server that is only busy gets one timeout to recover.
func (f *Fuzzer) confirmAccess(ctx context.Context, good input) error {
	start, backoff := f.rig.Mark(), driver.NewBackoff(f.Timeout)
	for {
		again, err := f.send(ctx, []input{good}, timing{timeout: f.Timeout})
		if err != nil || again[0].denial == "" || len(f.rig.Since(start).Faults) > 0 {
			return err
		}
		switch v := again[0]; {
		case v.refusal.status == http.StatusUnauthorized:
			return errExpired
		case !v.busy:
			return fmt.Errorf("a call of %s that had succeeded is now refused: %s; the credentials may have expired",
				good.subject.Name, v.denial)
		case !backoff.Wait(ctx, ""):
			return fmt.Errorf("%s has been refused for %s: %s", good.subject.Name, f.Timeout, v.denial)
		}
	}
}
