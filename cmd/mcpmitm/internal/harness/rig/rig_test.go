package rig

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// server answers each request with a result, and the method "bad" with an error as well.
type server struct {
	replies chan string
	stop    func()
}

func openServer() (proxy.Conn, error) {
	replies := make(chan string, 1)
	return server{replies, sync.OnceFunc(func() { close(replies) })}, nil
}

func (s server) Write(raw []byte) error {
	m := wire.Parse(string(raw))
	result := "{}"
	if m.Method == "bad" {
		result += `,"error":{"code":1,"message":"both"}`
	}
	s.replies <- wire.BuildResult(m.ID, result)
	return nil
}

func (s server) Read() ([]byte, error) {
	reply, open := <-s.replies
	if !open {
		return nil, io.EOF
	}
	return []byte(reply), nil
}

func (s server) Close() error {
	s.stop()
	return nil
}

// start returns a rig, and a function that makes a call through it and returns the request.
func start(t *testing.T, options proxy.Options) (*Rig, func(method string) string) {
	options.Target.Open = openServer
	r, err := Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	client, err := r.Dial(nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	id := 0
	return r, func(method string) string {
		id++
		request := wire.BuildRequest(wire.ID(fmt.Sprint(id)), method, "")
		if err := client.Write([]byte(request)); err != nil {
			t.Error(err)
		}
		if _, err := client.Read(); err != nil {
			t.Error(err)
		}
		return request
	}
}

func TestAFindingIsAnnouncedOnceAndSeenEachTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, call := start(t, proxy.Options{})
		var announced []string
		r.OnFinding(func(f wire.Finding) { announced = append(announced, f.ID) })
		call("bad")
		first := r.Since(Mark{})
		if len(first.Found) != 1 || len(first.Recurred) != 0 {
			t.Fatalf("at first: %+v", first)
		}
		id, mark := first.Found[0].ID, r.Mark()
		call("ping")
		if p := r.Since(mark); p.Saw(id) {
			t.Errorf("after a sound answer: %+v", p)
		}
		call("bad")
		if p := r.Since(mark); !p.Saw(id) || len(p.Found) != 0 || !slices.Equal(announced, []string{id}) {
			t.Errorf("the second time: %+v, and announced %v", p, announced)
		}
	})
}

func TestFaultsAndMessagesBelongToTheirPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, call := start(t, proxy.Options{Faults: []string{"delay by=1s method=slow"}})
		early := call("slow")
		mark := r.Mark()
		late := call("ping")
		if all, since := r.Since(Mark{}).Faults, r.Since(mark).Faults; !slices.Equal(all, []string{"delay"}) || since != nil {
			t.Errorf("faults: %v in all, and %v since the mark", all, since)
		}
		if sent := r.Sent(mark, 10); !slices.Equal(sent, []string{late}) {
			t.Errorf("sent %q", sent)
		}
		if at, found := r.Locate(Mark{}, "", early); !found || at != (wire.Place{Session: "s1", Seq: 2}) {
			t.Errorf("the first request is at %+v", at)
		}
		if at, found := r.Locate(mark, "", early); found || at.Seq != r.Mark().seq {
			t.Errorf("after the mark it is at %+v", at)
		}
	})
}

func TestAwaitAndDetach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		messages := 0
		r, call := start(t, proxy.Options{OnEvent: func(e *wire.Event) {
			if e.Type == wire.EventMessage {
				messages++
			}
		}})
		answered := func() bool { return messages == 2 }
		began := time.Now()
		time.AfterFunc(time.Minute, func() { call("ping") })
		if r.Await(t.Context(), time.Second, answered) || !r.Await(t.Context(), time.Hour, answered) || time.Since(began) > 2*time.Minute {
			t.Errorf("%d messages after %v", messages, time.Since(began))
		}
		call("ping")
		r.Detach()
		call("ping")
		r.Sync()
		if messages != 4 {
			t.Errorf("kept %d messages", messages)
		}
	})
}

func TestTheLogOfSentMessagesIsBounded(t *testing.T) {
	for _, size := range []int{1, 4 << 20} {
		var log sentLog
		raw := strings.Repeat("a", size)
		for range min(2*maxSent, 3*maxSentBytes/size) {
			log.add(wire.Place{}, raw)
		}
		if len(log.messages) > maxSent || log.bytes > maxSentBytes+size || log.bytes != size*len(log.messages) {
			t.Errorf("of size %d it holds %d, and counts %d bytes", size, len(log.messages), log.bytes)
		}
	}
}
