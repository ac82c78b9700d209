package fuzz

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The findings that only fuzzing makes.
const (
	crash           = "fuzz.crash"
	hang            = "fuzz.hang"
	commandRan      = "fuzz.command-ran"
	acceptedInvalid = "fuzz.accepted-invalid"
	internalError   = "fuzz.internal-error"
)

func isOwn(id string) bool {
	return slices.Contains([]string{crash, hang, commandRan, acceptedInvalid, internalError}, id)
}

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
	outcome outcome
	finding string // that it suggests
	detail  string
	spent   bool // the session is of no more use, though the server is not at fault
	place   wire.Place
}

func (v verdict) fatal() bool { return v.outcome >= crashed }

func failure(err error, silence string) verdict {
	switch {
	case errors.Is(err, driver.ErrClosed):
		return verdict{outcome: crashed, finding: crash}
	case errors.Is(err, driver.ErrTimeout), errors.Is(err, context.DeadlineExceeded):
		return verdict{outcome: hung, finding: hang, detail: silence}
	}
	return verdict{outcome: refused}
}

// stackTrace matches, inside a JSON string, a trace of Python, Go, or JavaScript, Java and .NET.
var stackTrace = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`Traceback \(most recent call last\)|goroutine \d+ \[\w|\\n(?: |\\t)+at [^"]{1,300}?:(?:line )?\d+`)
})

func judge(in input, reply driver.Reply) verdict {
	if reply.Err != nil {
		return failure(reply.Err, "no answer came")
	}
	if reply.OK() {
		if in.invalid != nil && in.Rule != "" && !in.subject.Method {
			return verdict{outcome: answered, finding: acceptedInvalid, detail: in.invalid.Error()}
		}
		return verdict{outcome: answered}
	}
	v, raw := verdict{outcome: refused}, reply.Message.Raw
	if stackTrace().MatchString(raw[:min(len(raw), 8<<10)]) {
		v.finding, v.detail = internalError, fmt.Sprintf("a stack trace, %q", human.Clip(reply.Text(), 120))
	} else if reply.Code() == -32603 {
		v.finding, v.detail = internalError, fmt.Sprintf("error -32603, %q", human.Clip(reply.Text(), 120))
	}
	return v
}
