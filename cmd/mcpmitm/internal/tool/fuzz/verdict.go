package fuzz

import (
	"context"
	"errors"
	"slices"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/crash"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The findings that only fuzzing makes.
const (
	idCrash           = "fuzz.crash"
	idHang            = "fuzz.hang"
	idCommandRan      = "fuzz.command-ran"
	idAcceptedInvalid = "fuzz.accepted-invalid"
	idInternalError   = "fuzz.internal-error"
)

func isOwn(id string) bool {
	return slices.Contains([]string{idCrash, idHang, idCommandRan, idAcceptedInvalid, idInternalError}, id)
}

func isFatal(id string) bool { return id == idCrash || id == idHang }

type outcome int

const (
	answered outcome = iota
	refused
	unanswered // and no answer was due
	crashed
	hung
)

// verdict is what came of one input.
type verdict struct {
	outcome     outcome
	finding     string // the id of the one that it suggests
	detail      string
	said        string // the server's words, for the finding
	advice      *point // instead of a finding
	refusal     refusal
	denial      string // how it was turned away, if that may not be for the input itself
	busy        bool   // by 429 or 503
	unexplained bool   // the finding rests on an error that names no problem, which says nothing of the input if the tool never works
	suspect     bool   // the input may be behind an exception that was logged while several were in flight
	excused     bool   // a finding was taken back, because a fault may have caused it
	sessionOver bool   // the session is of no more use, though the server is not at fault
	place       wire.Place
}

func (v verdict) fatal() bool { return v.outcome == crashed || v.outcome == hung }

// failure is the verdict on a call that got no response. The detail is for a hang.
func failure(err error, detail string) verdict {
	switch {
	case errors.Is(err, driver.ErrClosed):
		return verdict{outcome: crashed, finding: idCrash}
	case errors.Is(err, driver.ErrTimeout), errors.Is(err, context.DeadlineExceeded):
		return verdict{outcome: hung, finding: idHang, detail: detail}
	}
	return verdict{outcome: refused}
}

// judge gives the verdict that a reply alone decides. A refusal is judged further by judgeRefusal.
func judge(in input, reply driver.Reply) verdict {
	status := reply.Status()
	switch {
	case errors.Is(reply.Err, driver.ErrBusy):
		return verdict{outcome: refused, denial: reply.Denial(), busy: true}
	case reply.Err != nil:
		return failure(reply.Err, "no answer came")
	case !reply.OK():
		said := refusal{
			text: reply.Text(), status: status, hasTrace: crash.HasStackTrace(reply.Message.Raw),
			internal: reply.Code() == wire.CodeInternalError && status/100 != 4,
		}
		return verdict{outcome: refused, refusal: said, denial: reply.Denial()}
	case in.invalid == nil || in.Rule == "" || in.subject.Method:
		return verdict{outcome: answered}
	}
	if point := lenience(in); point != nil {
		return verdict{outcome: answered, advice: point}
	}
	return verdict{outcome: answered, finding: idAcceptedInvalid, detail: in.invalid.Error()}
}
