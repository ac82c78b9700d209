package signin

import (
	"context"
	"net/http"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxTries  = 4               // of one request: as it is, with a refresh, with a sign-in, and with more scope
	exitLimit = 5 * time.Second // for a refresh that is under way when the program ends
)

// RoundTrip sends a request through next with the server's token, and again if the server refuses it and a better one can be had.
// Otherwise the caller gets the refusal. Note is given the events of the steps in between, and a notice if one fails.
// A request that has credentials of its own, or is for another origin, passes as it is.
func (c *Client) RoundTrip(r *http.Request, next http.RoundTripper, note func(*wire.Event)) (*http.Response, error) {
	if r.Header.Get("Authorization") != "" || !sameOrigin(r.URL, c.server) {
		return next.RoundTrip(r)
	}
	g := c.current()
	if g != nil && g.isStale() && g.renews() {
		g = c.newAttempt(challenge{}, note).replace(r.Context(), g)
	}
	canRepeat := r.Body == nil || r.Body == http.NoBody || r.GetBody != nil
	started := time.Now()
	for try := 1; ; try++ {
		resp, asked, err := send(r, g.token(), next)
		if err != nil || !asked.refused() || try == maxTries {
			return resp, err
		}
		a := c.newAttempt(asked, note)
		a.tokenIsNew = g != nil && g.Issued.After(started)
		a.endsSession = r.Method == http.MethodDelete
		if g != nil || a.canSignIn(g) {
			a.noteChallenge(r, g.token(), resp)
		}
		better := a.replace(r.Context(), g)
		if better == g || !canRepeat {
			return resp, nil
		}
		resp.Body.Close()
		g = better
		if r.GetBody != nil {
			r = r.Clone(r.Context())
			r.Body, err = r.GetBody()
		}
		if err != nil {
			return nil, err
		}
	}
}

// noteChallenge records a refusal, which the caller may never see.
func (a *attempt) noteChallenge(r *http.Request, token string, resp *http.Response) {
	if token != "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+token)
	}
	stream := a.noteRequest(r)
	a.noteResponse(stream, resp)
	a.noteEnd(stream)
}

// job is the replacing of a grant. A client has one at a time, so that many refusals cost one refresh. It outlasts a request
// that stops waiting: a refresh that was broken off could lose the only refresh token.
type job struct {
	by      *attempt
	started time.Time
	done    chan struct{}
}

// replace returns a better grant than old, or else old. After a logout it returns nil.
func (a *attempt) replace(ctx context.Context, old *grant) *grant {
	stillGood := !a.asked.refused() && time.Now().Before(old.Expires)
	for {
		j := a.jobFor(old)
		if j == nil {
			return a.current()
		}
		isOurs := j.by == a
		if stillGood && !isOurs {
			return old
		}
		if !a.await(ctx, j) {
			return old
		}
		if isOurs {
			return a.current()
		}
	}
}

// jobFor returns the job that is under way, or else starts one. It returns nil if old has been replaced already.
func (a *attempt) jobFor(old *grant) *job {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.grant != old {
		return nil
	}
	if a.job == nil {
		a.job = &job{by: a, started: time.Now(), done: make(chan struct{})}
		go a.work(old)
	}
	return a.job
}

func (a *attempt) work(old *grant) {
	a.improve(context.Background(), old)
	a.mu.Lock()
	defer a.mu.Unlock()
	close(a.job.done)
	a.job = nil
}

// await reports whether a job ended before the request did, and before the client's patience.
func (c *Client) await(ctx context.Context, j *job) bool {
	if c.Patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, j.started.Add(c.Patience))
		defer cancel()
	}
	select {
	case <-j.done:
		return true
	case <-ctx.Done():
		return false
	}
}

// Finish is for the end of the program. It lets a refresh reach the disk. If requests have given up waiting for a person who
// is signing in, it waits for that person, and reports whether that brought a token.
func (c *Client) Finish() (signedInLate bool) {
	c.mu.Lock()
	j, old := c.job, c.grant
	c.mu.Unlock()
	switch {
	case j == nil:
	case !j.by.browsing.Load():
		select {
		case <-j.done:
		case <-time.After(exitLimit):
		}
	case c.Patience > 0 && time.Since(j.started) >= c.Patience:
		c.say("still waiting for your browser; Ctrl-C gives up")
		<-j.done
		return c.current() != old
	}
	return false
}
