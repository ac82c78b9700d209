package main

import (
	"bufio"
	"context"
	"net/http"
	"os"
	"sync"
	"time"
)

// answerPatience is how long an HTTP client of the soak waits for an answer.
const answerPatience = 5 * time.Second

// oneProcess keeps one stdio session until the time is up, and for at least one session's worth of calls.
func (r *route) oneProcess(until time.Time) {
	cmd := r.proxy(nil)
	cmd.Stderr = os.Stderr
	in, out := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	check(cmd.Start())
	send := func(message []byte) { must(in.Write(append(message, '\n'))) }
	send([]byte(initialize))
	must(out.ReadString('\n'))
	send([]byte(initialized))
	send([]byte(listTools))
	var reader sync.WaitGroup
	reader.Go(func() { r.tally.receive(out) })
	r.pace(cmd, send)
	for time.Now().Before(until) {
		r.pace(cmd, send)
	}
	check(in.Close())
	reader.Wait()
	check(cmd.Wait())
}

// manyProcesses starts a proxy for each session, and closes its input while faults still hold answers.
func (r *route) manyProcesses(until time.Time) {
	for time.Now().Before(until) {
		r.oneProcess(time.Now())
	}
}

// httpSessions opens one session after another on a single proxy. Every fourth is abandoned without a DELETE.
func (r *route) httpSessions(until time.Time) {
	proxy := startListener(r.proxy(httpFaults, "--listen", "0", "--idle-timeout", "30s"))
	defer proxy.stop()
	var endings sync.WaitGroup
	defer endings.Wait()
	for n := 1; time.Now().Before(until); n++ {
		s := openSession(proxy.url)
		var calls sync.WaitGroup
		r.pace(proxy.cmd, func(call []byte) {
			calls.Go(func() { r.post(s, call) })
		})
		endings.Go(func() {
			calls.Wait()
			if n%4 != 0 {
				s.request(http.MethodDelete, nil).Body.Close()
			}
		})
	}
}

// post makes a call. If that fails, the tally has no answer to it, and looks in the recording for a fault that says why.
func (r *route) post(s *session, call []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), answerPatience)
	defer cancel()
	resp, err := pooled.RoundTrip(s.newRequest(http.MethodPost, call).WithContext(ctx))
	if err != nil {
		return
	}
	defer resp.Body.Close()
	r.tally.receive(bufio.NewReader(resp.Body))
}
