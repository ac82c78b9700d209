package main

import (
	"bufio"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// tally knows what became of each call on a route. A call's number is in its text too, because faults change ids.
type tally struct {
	mu    sync.Mutex
	calls []fate // by number
}

type fate struct {
	answered        bool // the client got the right answer
	taken           bool // the recording names a fault that took the answer away
	requestRecorded bool
	answerRecorded  bool
}

var callNumber = regexp.MustCompile(`"text":"call (\d+) `)

// soakCall returns the call with a number. One in 50 is large.
func soakCall(n int) []byte {
	size := 200
	if n%50 == 0 {
		size = 64 << 10
	}
	return appendCall(nil, n, fmt.Sprintf("call %d %s", n, filler(size)))
}

func numberOf(message string) (n int, found bool) {
	match := callNumber.FindStringSubmatch(message)
	if match == nil {
		return 0, false
	}
	return must(strconv.Atoi(match[1])), true
}

func (t *tally) nextCall() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls = append(t.calls, fate{})
	return soakCall(len(t.calls) - 1)
}

// receive notes the right answers among lines of stdio, of a JSON body or of an event stream.
func (t *tally) receive(from *bufio.Reader) {
	for {
		line, err := from.ReadString('\n')
		n, found := numberOf(line)
		if found && isAnswerTo(n, strings.TrimPrefix(line, "data:")) {
			t.mu.Lock()
			t.calls[n].answered = true
			t.mu.Unlock()
		}
		if err != nil {
			return
		}
	}
}

func isAnswerTo(n int, message string) bool {
	got, want := wire.Parse(message), wire.Parse(string(appendAnswer(nil, soakCall(n))))
	return got.ID == want.ID && got.Result == want.Result
}

func takesAnswer(fault string) bool {
	return mutate.EffectsOf(fault).HasAny(mutate.Loses | mutate.ReportsFailure)
}

func (t *tally) noteRecorded(e *wire.Event) {
	n, found := numberOf(e.Message.Raw)
	if e.Type != wire.EventMessage || !found {
		return
	}
	call := &t.calls[n]
	call.taken = call.taken || slices.ContainsFunc(e.Faults, takesAnswer)
	call.requestRecorded = call.requestRecorded || e.From == wire.Client
	call.answerRecorded = call.answerRecorded || e.From == wire.Server
}

type totals struct {
	sent, answered, taken, lost int // calls
	unrecorded                  int // messages
	recordings                  int
}

// compare reads the default recordings, each with the parts into which it was rotated.
func (t *tally) compare(stateDir string) totals {
	files := must(filepath.Glob(filepath.Join(record.Dir(stateDir), "*.jsonl*")))
	for _, path := range files {
		recording := must(record.Open(path))
		check(recording.Each(t.noteRecorded))
		check(recording.Close())
	}
	count := totals{sent: len(t.calls), recordings: len(files)}
	for _, call := range t.calls {
		switch {
		case call.answered:
			count.answered++
		case call.taken:
			count.taken++
		default:
			count.lost++
		}
		if !call.requestRecorded {
			count.unrecorded++
		}
		if call.answered && !call.answerRecorded {
			count.unrecorded++
		}
	}
	return count
}
