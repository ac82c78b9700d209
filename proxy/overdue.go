package proxy

import (
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
)

const maxOverdueNotices = 5 // at one time; the rest are counted

// overdueWatch tells the user of requests that have waited for long. It costs a message nothing: no request can become
// overdue sooner than sessions.SlowStart after it was made, so the timer looks at least that often.
type overdueWatch struct {
	timer    *time.Timer
	lookedAt time.Time // requests that were overdue by then have had their notice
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
	for _, o := range overdue[:min(len(overdue), maxOverdueNotices)] {
		p.noticeWaiting(o.session, o.call, now)
	}
	if more := len(overdue) - maxOverdueNotices; more > 0 {
		p.notice(nil, "%s more had no answer for as long", human.Count(more, "request"))
	}
	p.overdue.lookedAt = now
	p.overdue.timer.Reset(max(next, time.Second))
}

func (p *Proxy) noticeWaiting(s *session, call *sessions.Call, now time.Time) {
	what := human.Printable(p.opts.Secrets.Clip(strings.TrimSpace(call.Method+" "+call.Tool), 200))
	remark := ""
	if p.holdsFor(s) {
		remark = "; a fault is holding a message of this session"
	} else if s.FromServer == 0 {
		remark = "; the server has sent nothing yet, so it may still be starting"
	}
	p.notice(s, "request %s (%s) has waited %s for the %s's answer%s",
		human.Printable(p.opts.Secrets.Clip(string(call.ID), 100)), what, human.Seconds(now.Sub(call.Time)), call.From.Other(), remark)
}
