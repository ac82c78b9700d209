package torture

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func crosstalk(t *probeRun) error {
	switch {
	case t.URL == "":
		return skipped("each stdio caller has a process of its own; give the server's HTTP address with --url")
	case t.Concurrency < 2:
		return skipped("it takes two callers; raise --concurrency")
	}
	c, err := t.prepare()
	if err != nil {
		return err
	}
	if t.work.callsTool() && len(t.work.markedJobs()) == 0 {
		t.notTested("whether one caller's text reaches another", "no call takes free text", `--tool with --args '{"text":"{marker}"}'`)
	}
	if err := t.callFromMany(c); err != nil {
		return err
	}
	if !has(t.newest, wire.Stateless) {
		return nil
	}
	c, err = t.connectLegacy(wire.Handshake)
	if c == nil {
		return err
	}
	return t.callFromMany(c)
}

// openCallers opens as many sessions as the server takes, up to --concurrency.
func (t *probeRun) openCallers(revision wire.Revision) ([]*caller, error) {
	callers, errs := make([]*caller, t.Concurrency), make([]error, t.Concurrency)
	t.inParallel(len(callers), func(i int) { callers[i], errs[i] = t.connect(revision, nil) })
	callers = slices.DeleteFunc(callers, func(c *caller) bool { return c == nil })
	if len(callers) < 2 {
		return nil, cmp.Or(errs...)
	}
	if len(callers) < t.Concurrency {
		t.note("the server took only %d callers", len(callers))
	}
	return callers, nil
}

// callFromMany has many callers, of c's revision, ask different things at once.
func (t *probeRun) callFromMany(c *caller) error {
	callers, err := t.openCallers(c.Revision)
	if err != nil {
		return err
	}
	sharedID := func(round int) func(int) wire.ID {
		return func(int) wire.ID { return wire.ID(fmt.Sprint(1000 + round)) }
	}
	for round := 0; t.hasRound(round); round++ {
		jobs := make([]*job, len(callers))
		for i := range jobs {
			jobs[i] = t.work.job(round*len(callers) + i)
		}
		if err := t.callTogether(c, callers, jobs, sharedID(round)); err != nil {
			return err
		}
	}
	// When ids and tokens differ, the checks know whose each message is, whatever it holds.
	ownID := func(i int) wire.ID { return wire.ID(wire.Quote(t.marker("id", c.Revision, i))) }
	if err := t.callTogether(c, callers, slices.Repeat([]*job{t.work.slow}, len(callers)), ownID); err != nil {
		return err
	}
	return t.followMarkers(callers)
}

// callTogether has each caller do its job at once, with its id as the progress token. An answer is checked again through c.
func (t *probeRun) callTogether(c *caller, callers []*caller, jobs []*job, id func(i int) wire.ID) error {
	when := fmt.Sprintf("with %d callers using the same id at once", len(callers))
	replies := t.callEach(callers, jobs, id)
	if t.reportMixUp(leakedResponse, when, c, jobs, replies, func(i int) string { return callers[i].session }) {
		return errProbeDone
	}
	return t.judgeEach(callers, when, replies)
}

func (t *probeRun) callEach(callers []*caller, jobs []*job, id func(i int) wire.ID) []driver.Reply {
	replies := make([]driver.Reply, len(callers))
	t.inParallel(len(callers), func(i int) {
		c, method := callers[i], jobs[i].methodIn(callers[i].Revision)
		replies[i] = c.CallAs(t.ctx, id(i), method, driver.WithToken(jobs[i].params, id(i)))
		t.countReply(c, method, replies[i])
	})
	return replies
}

func (t *probeRun) judgeEach(callers []*caller, when string, replies []driver.Reply) error {
	i := slices.IndexFunc(replies, func(r driver.Reply) bool { return r.Err != nil })
	if i < 0 {
		return nil
	}
	if errors.Is(replies[i].Err, driver.ErrTimeout) && t.proxy.Since(t.start).Saw(leakedResponse) {
		return errProbeDone // the missing answer is the one that leaked
	}
	return t.judge(callers[i], when, replies[i:]...)
}

// followMarkers has every caller give each tool text that no other caller knows, and watches where that turns up.
func (t *probeRun) followMarkers(callers []*caller) error {
	marked := t.work.markedJobs()
	if len(marked) == 0 {
		return nil
	}
	separate, err := t.hasSessions(callers[0].Revision)
	if err != nil {
		return err
	}
	t.inParallel(len(callers), func(i int) { t.askForLogs(callers[i]) })
	for n, j := range marked {
		if n > 0 && !t.inTime() {
			t.notTested("whether text given to "+j.tool+" reaches another caller", "the probe ran out of time", "a longer --timeout")
			continue
		}
		jobs := make([]*job, len(callers))
		for i, c := range callers {
			jobs[i] = &job{method: j.method, params: strings.ReplaceAll(j.params, j.marker, t.privateMarker(c))}
		}
		replies := t.callEach(callers, jobs, func(int) wire.ID { return wire.ID(fmt.Sprint(2000 + n)) })
		if err := t.reportSighting(separate); err != nil {
			return err
		}
		if err := t.judgeEach(callers, fmt.Sprintf("with %d callers at once", len(callers)), replies); err != nil {
			return err
		}
	}
	// A tool that takes no text may still show what others gave, as a history does.
	for _, j := range t.work.oneJobPerTool() {
		if err := t.judge(callers[0], "after many callers", t.do(callers[0], j)); err != nil {
			return err
		}
	}
	t.pause(slowCall) // a notification on another stream may trail the response
	return t.reportSighting(separate)
}
