package torture

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

var wholeNumber = lazy.Regexp(`-?\d+(,\d{3}\b)*`)

func counter(t *probeRun) error {
	inc, read := t.toolParams(t.Inc, "counter_inc", "{}"), t.toolParams(t.Read, "counter_get", "{}")
	if inc == "" || read == "" {
		return skipped("the server has no counter_inc and counter_get; name its tools with --inc and --read")
	}
	c, err := t.connect(t.newest, nil)
	if err != nil {
		return err
	}
	count, err := t.calibrateCounter(c, inc, read)
	if err != nil {
		return err
	}
	when := fmt.Sprintf("with %d increments at once", t.Concurrency)
	raced := false
	for round := 0; t.hasRound(round); round++ {
		replies := make([]driver.Reply, t.Concurrency)
		t.inParallel(len(replies), func(i int) { replies[i] = t.call(c, "tools/call", inc) })
		if err := t.judge(c, when, replies...); err != nil {
			return err
		}
		done := int64(0)
		for _, reply := range replies {
			if reply.OK() {
				done++
			}
		}
		raced = raced || done > 1
		before := count.value
		count, err = t.awaitCount(c, read, count.index, before+done)
		if err != nil {
			return err
		}
		if count.value >= before+done {
			continue
		}
		// A race only loses increments. A counter that went back or has stopped was wrapped, reset or capped instead.
		recheck, err := t.calibrateCounter(c, inc, read)
		_, stopped := errors.AsType[skipped](err)
		switch {
		case err != nil && !stopped:
			return err
		case stopped || count.value < before || recheck.index != count.index:
			return skipped(fmt.Sprintf("the counter went from %d to %d, and does not simply count up; name another with --inc and --read",
				before, count.value))
		}
		t.reportFinding("torture.lost-update", c.refTo(count.reply),
			"%d concurrent increments succeeded, but the counter went from %d to %d", done, before, count.value)
		return nil
	}
	if !raced && t.Concurrency > 1 {
		return errOneAtATime
	}
	return nil
}

// reading is the number at some index among those of a reply.
type reading struct {
	reply driver.Reply
	index int
	value int64
}

func numbersIn(reply driver.Reply) []int64 {
	var numbers []int64
	if reply.OK() {
		for _, digits := range wholeNumber().FindAllString(reply.Result("structuredContent").Raw+" "+reply.Text(), 100) {
			// A number that overflows is read as a constant, so it is never taken for the counter.
			n, _ := strconv.ParseInt(strings.ReplaceAll(digits, ",", ""), 10, 64)
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// calibrateCounter finds the number in the read tool's answer that increments, made one at a time, raise by one each.
func (t *probeRun) calibrateCounter(c *caller, inc, read string) (reading, error) {
	var seen [3][]int64
	var reply driver.Reply
	var err error
	// The counter is read as it is, after one increment, and after two more.
	for i := range seen {
		for range i {
			if _, err := t.ask(c, "with no other call in flight", "tools/call", inc); err != nil {
				return reading{}, err
			}
		}
		reply, err = t.ask(c, "with no other call in flight", "tools/call", read)
		if err != nil {
			return reading{}, err
		}
		seen[i] = numbersIn(reply)
	}
	for i := range min(len(seen[0]), len(seen[1]), len(seen[2])) {
		if seen[1][i] == seen[0][i]+1 && seen[2][i] == seen[1][i]+2 {
			return reading{reply, i, seen[2][i]}, nil
		}
	}
	text := human.Clip(reply.Text(), 100)
	return reading{}, skipped(fmt.Sprintf("no number in %q grows by one for each increment; check --inc and --read", text))
}

// awaitCount reads the counter until it has reached a value. One that is only late, as from a replica, gets the grace period
// to catch up.
func (t *probeRun) awaitCount(c *caller, read string, index int, wanted int64) (reading, error) {
	for try := 0; ; try++ {
		count, err := t.readCounter(c, read, index)
		if err != nil || count.value >= wanted || try == retries {
			return count, err
		}
		if !t.pause(t.Grace / retries) {
			return count, nil
		}
	}
}

func (t *probeRun) readCounter(c *caller, read string, index int) (reading, error) {
	reply, err := t.ask(c, "after concurrent increments", "tools/call", read)
	if numbers := numbersIn(reply); index < len(numbers) {
		return reading{reply, index, numbers[index]}, nil
	}
	if err == nil {
		err = skipped(fmt.Sprintf("the counter could not be read: %q", human.Clip(reply.Text(), 100)))
	}
	return reading{}, err
}
