package diagram

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func batch(messages ...string) string { return "[" + strings.Join(messages, ",") + "]" }

func TestTheRowOfABatchHasTheWaitsOfAllThatItAnswers(t *testing.T) {
	const cancelFirst = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	first, second, third := answer(1, ""), answer(2, ""), answer(3, "")
	askInTurn := func(s *script) {
		for id := 1; id <= 3; id++ {
			s.send(wire.Client, call(id, "a"))
		}
	}
	for name, c := range map[string]struct {
		play    func(*script) (row int64)
		text    string
		longest time.Duration
		slowed  bool
	}{
		"asked together": {play: func(s *script) int64 {
			s.send(wire.Client, batch(call(1, "a"), call(2, "b")))
			return s.send(wire.Server, batch(second, first))
		}, text: "10 ms", longest: 10 * time.Millisecond},
		"asked in turn": {play: func(s *script) int64 {
			askInTurn(s)
			return s.send(wire.Server, batch(second, first, third))
		}, text: "10 ms – 30 ms", longest: 30 * time.Millisecond},
		"one was answered before": {play: func(s *script) int64 {
			askInTurn(s)
			s.send(wire.Server, first)
			return s.send(wire.Server, batch(first, third, second))
		}, text: "20 ms – 30 ms", longest: 30 * time.Millisecond},
		"one was of no use to its caller": {play: func(s *script) int64 {
			askInTurn(s)
			row := s.send(wire.Server, batch(third, `{"jsonrpc":"2.0","id":"1","result":{}}`, second))
			s.send(wire.Client, cancelFirst)
			return row
		}, text: "10 ms – 20 ms", longest: 20 * time.Millisecond},
		"one request was delayed": {play: func(s *script) int64 {
			s.send(wire.Client, call(1, "a"))
			s.deliver(s.send(wire.Client, call(2, "b"), "delay"), call(2, "b"))
			return s.send(wire.Server, batch(first, second))
		}, text: "20 ms – 30 ms", longest: 30 * time.Millisecond, slowed: true},
		"the batch was delayed": {play: func(s *script) int64 {
			askInTurn(s)
			return s.deliver(s.send(wire.Server, batch(third, first), "delay"), batch(third, first))
		}, text: "20 ms – 40 ms", longest: 40 * time.Millisecond, slowed: true},
	} {
		var s script
		seq := c.play(&s)
		want := Took{Text: c.text, Share: share(c.longest), Slowed: c.slowed}
		if got := s.Rows(Filter{}, Window{Around: seq, Limit: 1}).Rows[0].Took; got != want {
			t.Errorf("%s: the row says %+v, want %+v", name, got, want)
		}
		if cell := s.RowsOverview(Filter{})[seq-1]; cell.Share != want.Share {
			t.Errorf("%s: the overview says %+v, want the share %d", name, cell, want.Share)
		}
	}
}

func TestTheOverviewMarksABatchIfAnyOfItsAnswersIsAFailure(t *testing.T) {
	var s script
	s.send(wire.Client, batch(call(1, "a"), call(2, "b")))
	s.send(wire.Server, batch(answer(1, ""), `{"jsonrpc":"2.0","id":2,"error":{"code":-1,"message":"no"}}`))
	var got []string
	for _, cell := range s.RowsOverview(Filter{}) {
		got = append(got, cell.Class)
	}
	if !slices.Equal(got, []string{"plain", "failed"}) {
		t.Errorf("the cells are %v", got)
	}
}

func TestOneResponseHasOneWaitThoughTheProxyUsedItsID(t *testing.T) {
	var s script
	s.add(wire.Event{Type: wire.EventMessage, From: wire.Proxy, To: wire.Server, Message: wire.Parse(call(1, "injected"))})
	s.send(wire.Client, call(1, "a"))
	seq := s.send(wire.Server, answer(1, ""))
	if got := s.Rows(Filter{}, Window{Around: seq, Limit: 1}).Rows[0].Took.Text; got != "10 ms" {
		t.Errorf("the row says %q, want the client's wait", got)
	}
}
