package torture

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
)

// usualTest reports whether a job, made alone, got the reply that it usually does.
type usualTest func(*job, driver.Reply) bool

// answerOwner returns the other job whose answer a reply to j holds, or nil. It is a mix-up only if both jobs then pass the
// returned test.
func (w *workload) answerOwner(j *job, reply driver.Reply) (*job, usualTest) {
	if !reply.OK() || j.result == "" {
		return nil, nil
	}
	got := answerOf(reply)
	for _, other := range w.jobs {
		if other.params == j.params {
			continue
		}
		// An answer that quotes its question shows whose it is, even if the rest of it is never the same.
		if quotes(j.result, j, other) && quotes(reply.Message.Result, other, j) {
			return other, func(asked *job, alone driver.Reply) bool {
				if asked == j {
					return quotes(alone.Message.Result, j, other)
				}
				return quotes(alone.Message.Result, other, j)
			}
		}
		if got == "" || j.answer == "" || got == j.answer {
			continue
		}
		if got == other.answer || strings.Contains(got, other.marker) && !strings.Contains(j.answer, other.marker) {
			return other, func(asked *job, alone driver.Reply) bool { return answerOf(alone) == asked.answer }
		}
	}
	return nil, nil
}

// quotes reports whether a result holds the marker of one job and not that of another.
func quotes(result string, j, not *job) bool {
	return strings.Contains(result, j.marker) && !strings.Contains(result, not.marker)
}

// answersAsUsual reports whether, alone again, each job keeps giving its usual answer. Only then does another answer
// under load mean anything: a tool may read a clock, throw dice or show what was last asked.
func (t *probeRun) answersAsUsual(c *caller, usual usualTest, jobs ...*job) bool {
	const repeats = 12
	for range repeats {
		for _, j := range jobs {
			if !usual(j, t.do(c, j)) {
				return false
			}
		}
	}
	return true
}

// reportMixUp reports, as the given check, the first reply that holds the answer to another job. It asks again through c.
func (t *probeRun) reportMixUp(id, when string, c *caller, jobs []*job, replies []driver.Reply, session func(i int) string) bool {
	var varying []string
	for i, reply := range replies {
		j := jobs[i]
		other, usual := t.work.answerOwner(j, reply)
		if other == nil || slices.Contains(varying, j.tool) {
			continue
		}
		if !t.answersAsUsual(c, usual, j, other) {
			varying = append(varying, j.tool)
			continue
		}
		t.reportFinding(id, callRef{session(i), reply.Request, reply.Message.Raw}, "%s, %s got the answer to %s",
			when, t.describe(reply.Request), t.describe(driver.Request("", "0", other.method, other.params)))
		return true
	}
	return false
}
