package torture

import (
	"fmt"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/human"
)

// How often a probe repeats a burst.
const (
	rounds      = 4
	quickRounds = 2
)

// retries is how often a probe asks again of a server that may only be late.
const retries = 8

func parallel(t *probeRun) error {
	c, err := t.prepare()
	if err != nil {
		return err
	}
	when := fmt.Sprintf("with %d calls at once", t.Concurrency)
	noted := false
	for round := 0; t.hasRound(round); round++ {
		jobs, replies := make([]*job, t.Concurrency), make([]driver.Reply, t.Concurrency)
		t.inParallel(len(jobs), func(i int) {
			jobs[i] = t.work.job(round*len(jobs) + i)
			replies[i] = t.do(c, jobs[i])
		})
		if err := t.judge(c, when, replies...); err != nil {
			return err
		}
		if !noted {
			noted = t.noteErrors(jobs, replies)
		}
		if t.reportMixUp("torture.wrong-answer", when, c, jobs, replies, func(int) string { return c.session }) {
			break
		}
	}
	return nil
}

// noteErrors tells of a call that fails only under load. That is no finding, since a server may shed load that way.
func (t *probeRun) noteErrors(jobs []*job, replies []driver.Reply) bool {
	for i, reply := range replies {
		if jobs[i].result != "" && !reply.OK() {
			t.note("%s succeeded alone, but among other calls it failed: %s", jobs[i].tool, human.Clip(reply.Text(), 200))
			return true
		}
	}
	return false
}
