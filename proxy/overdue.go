package proxy

import (
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
)

// A server that hangs often, or a fault that swallows calls, gets only so many notices in each period.
const (
	maxOverdueNotices = 5
	overduePeriod     = 10 * time.Minute
)

// overdueWatch tells the user of requests that have waited for long. It costs a message nothing: no request can become
// overdue sooner than sessions.SlowStart after it was made, so the timer looks at least that often.
type overdueWatch struct {
	timer    *time.Timer
	lookedAt time.Time // requests that were overdue by then have had their notice
	since    time.Time // the start of the current period
	count    int       // of the requests that became overdue in it
}

type overdueCall struct {
	session *session
	call    *sessions.Call
}

func (p *Proxy) watchOverdue() {
	p.lock()
	defer p.unlock()
	p.overdue = overdueWatch{timer: time.AfterFunc(sessions.SlowStart, p.noticeOverdue), lookedAt: time.Now()}
}

func (p *Proxy) noticeOverdue() {
	p.lock()
	defer p.unlock()
	if p.closed {
		return
	}
	now, next := time.Now(), sessions.SlowStart
	var overdue []overdueCall
	for _, s := range p.sessions {
		for _, call := range s.Calls() {
			due := call.Time.Add(sessions.SlowAfter(call.Method))
			passedOver := call.Method == "server/discover" && s.FromClient > 1 // an older server may ignore a probe
			switch {
			case call.Cancelled || call.IsSubscription() || passedOver:
			case due.After(now):
				next = min(next, due.Sub(now))
			case due.After(p.overdue.lookedAt):
				overdue = append(overdue, overdueCall{s, call})
			}
		}
	}
	slices.SortStableFunc(overdue, func(a, b overdueCall) int { return a.call.Time.Compare(b.call.Time) })
	for _, o := range overdue {
		p.noticeWaiting(o.session, o.call, now)
	}
	p.overdue.lookedAt = now
	p.overdue.timer.Reset(max(next, time.Second))
}

func (p *Proxy) noticeWaiting(s *session, call *sessions.Call, now time.Time) {
	watch := &p.overdue
	if now.Sub(watch.since) >= overduePeriod {
		watch.since, watch.count = now, 0
	}
	watch.count++
	if watch.count == maxOverdueNotices+1 {
		p.notice(nil, "more requests have waited as long; mcpmitm names at most %d in %v minutes", maxOverdueNotices, overduePeriod.Minutes())
	}
	if watch.count > maxOverdueNotices {
		return
	}
	what := human.Printable(p.opts.Secrets.Clip(strings.TrimSpace(call.Method+" "+call.Tool), 200))
	remark := ""
	if len(p.specs()) > 0 {
		remark = "; a fault may be the cause"
	} else if s.FromServer == 0 {
		remark = "; the server has sent nothing yet, so it may still be starting"
	}
	p.notice(s, "request %s (%s) has waited %s for the %s's answer%s",
		human.Printable(p.opts.Secrets.Clip(string(call.ID), 100)), what, human.Seconds(now.Sub(call.Time)), call.From.Other(), remark)
}
