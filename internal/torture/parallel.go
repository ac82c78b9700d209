package torture

import (
	"fmt"

	"github.com/mcpmitm/mcpmitm/internal/driver"
)

// rounds is how often a probe repeats a burst, since a race is not lost every time.
const rounds = 4

func parallel(t *trial) error {
	c, err := t.prepare()
	if err != nil {
		return err
	}
	when := fmt.Sprintf("with %d calls at once", t.Concurrency)
	for round := 0; round < rounds && t.inTime(); round++ {
		jobs, replies := make([]*job, t.Concurrency), make([]driver.Reply, t.Concurrency)
		t.each(len(jobs), func(i int) {
			jobs[i] = t.work.job(round*len(jobs) + i)
			replies[i] = t.do(c, jobs[i])
		})
		if err := t.judge(c, when, replies...); err != nil {
			return err
		}
		if t.mixUp("torture.wrong-answer", when, c, jobs, replies, func(int) string { return c.session }) {
			break
		}
	}
	return nil
}
