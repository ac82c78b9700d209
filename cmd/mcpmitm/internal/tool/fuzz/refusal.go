package fuzz

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/quirk"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/internal/crash"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/internal/pause"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file tells an error that a server meant from one that only its framework caught.

// stderrLag is how long an exception on stderr is awaited, after the answer that it may belong to.
const stderrLag = 25 * time.Millisecond

// refusal is an error response, or a result with isError.
type refusal struct {
	text     string
	status   int  // of HTTP, if that refused
	internal bool // its code is -32603
	hasTrace bool
}

var refusingWords = lazy.Regexp(`(?i)invalid|validat|required|missing|must|expected|unknown|not found|no such|not exist|unsupported|` +
	`not (?:a |an )?(?:valid|allowed|supported|available|implemented)|denied|too (?:long|large|many|short|small)|empty|` +
	`exceeds|maximum|minimum|out of range|cannot be|malformed|illegal|unrecogni[sz]ed`)

// explains reports whether the refusal says what is wrong with an input: in the usual words, or by quoting a part of it.
func (r refusal) explains(in input) bool {
	if r.status >= 500 {
		return false
	}
	explains := refusingWords().MatchString(r.text[:min(len(r.text), 1000)])
	// A framework puts the tool's name in front of whatever went wrong.
	text := strings.Replace(r.text, in.subject.Name, "", 1)
	isQuoted := func(part string) bool { return len(part) > 3 && strings.Contains(text, part) }
	generate.Walk(in.Value, func(path generate.Path, part any) {
		value, _ := part.(string)
		explains = explains || isQuoted(value) || isQuoted(path.Name())
	})
	return explains || isQuoted(in.Path.Name()) // which may be missing
}

// judgeRefusals looks for defects behind the refusals of a batch, in their words and in what the server logged meanwhile.
func (b *batch) judgeRefusals(ctx context.Context, inputs []input, start rig.Mark) {
	if !slices.ContainsFunc(b.verdicts, func(v verdict) bool { return v.outcome == refused }) {
		return
	}
	s, alone := inputs[0].subject, len(b.verdicts) == 1
	logged := b.rig.Exceptions(start)
	if s.logsDefects && logged.FirstDefect() == "" || alone && len(logged) == 0 && s.logsExceptions {
		pause.For(stderrLag, ctx.Done()) // the caller sees the context end
		logged = b.rig.Exceptions(start)
	}
	s.logsDefects = s.logsDefects || logged.FirstDefect() != ""
	s.logsExceptions = s.logsExceptions || len(logged) > 0
	for i, v := range b.verdicts {
		if v.outcome == refused {
			b.verdicts[i] = b.judgeRefusal(inputs[i], v, logged, alone)
		}
	}
}

// judgeRefusal completes a verdict. Alone says that no other input can have caused what was logged.
func (f *Fuzzer) judgeRefusal(in input, v verdict, logged crash.Exceptions, alone bool) verdict {
	r := v.refusal
	defect := logged.DefectBehind(r.text)
	// A server may keep the exception's words out of its answer.
	if defect == "" && logged.FirstDefect() != "" && !r.explains(in) {
		v.suspect = !alone
		if alone {
			defect = logged.FirstDefect()
		}
	}
	request, raised := wire.Parse(in.call), logged.RaisedBehind(r.text)
	switch {
	case in.isIllegal() && (defect != "" || r.hasTrace):
		v.advice = failsOnIllegal
	case defect != "":
		v.finding, v.detail = idInternalError, "ended in an uncaught exception: "+f.clip(defect, 200)
		if defect != r.text {
			v.said = f.clip(r.text, 300)
		}
	case r.hasTrace:
		v.finding, v.detail = idInternalError, fmt.Sprintf("was answered with a stack trace, %q", f.clip(r.text, 120))
	case raised.Text != "" && (in.isIllegal() || raised.IsUsualRefusal() || r.explains(in)):
		v.advice, v.said = logsTraceback, f.clip(raised.Text, 200)
	case raised.Text != "":
		v.finding, v.unexplained = idInternalError, true
		v.detail, v.said = "ended in an uncaught exception: "+f.clip(raised.Text, 200), f.clip(r.text, 300)
	case !r.internal:
	case in.subject.Method && quirk.IsNullCursor(&request, wire.CodeInternalError):
		v.advice = nullCursor
	case in.isIllegal() || r.explains(in):
		v.advice = refusesAsInternal
	default:
		v.finding, v.unexplained = idInternalError, true
		v.detail = fmt.Sprintf("was answered with error %d, %q", wire.CodeInternalError, f.clip(r.text, 120))
	}
	return v
}

// findLoggedDefect sends alone the inputs that may be behind an exception on stderr, until one is. It corrects that verdict.
func (f *Fuzzer) findLoggedDefect(ctx context.Context, sent []input, verdicts []verdict) error {
	s := sent[0].subject
	known := slices.ContainsFunc(f.bugs, func(b *bug) bool { return b.subject == s && b.finding.ID == idInternalError })
	if known || slices.ContainsFunc(verdicts, func(v verdict) bool { return v.finding == idInternalError && !v.unexplained }) {
		return nil
	}
	for i, in := range sent {
		if !verdicts[i].suspect || in.isIllegal() {
			continue
		}
		alone, err := f.send(ctx, []input{in}, timing{timeout: f.Timeout})
		if err != nil {
			return err
		}
		if alone[0].finding == idInternalError && !alone[0].unexplained {
			verdicts[i] = alone[0]
			break
		}
	}
	return nil
}
