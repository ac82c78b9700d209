package invariant

import (
	"cmp"
	"slices"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	// maxUnsettled is how many closed sessions keep their story, since a later session can explain how one ended.
	maxUnsettled = 256
	// maxListed is how many of the sessions before those get an account of their own, for each outcome.
	maxListed = 100
)

var worstFirst = []wire.Outcome{
	wire.OutcomeFailed, wire.OutcomeFaulted, wire.OutcomeUnfinished, wire.OutcomeFlawed, wire.OutcomeUnknown, wire.OutcomeOpen,
	wire.OutcomeWorked, wire.OutcomeUnused,
}

// accounts is what the checker keeps of the sessions that have closed.
type accounts struct {
	opened        int      // the number of all sessions
	unsettled     []*story // the last to close, oldest first
	listed        []wire.Account
	settled       map[wire.Outcome]int // counts the listed ones too
	lastHandshake wire.Place           // the latest that succeeded
	stepFault     string               // the latest fault that acted on a step of a sign-in, which belongs to no session
	outside       story                // of the requests that mcpmitm refused before they had a session
	denied        []deniedRequest
	sawEnd        bool // the recording was finished in good order
}

// Accounts says how each session has gone so far: the worst first, and otherwise the oldest first. There is always at least
// one account. Call Finish first if no more events will come.
func (c *Checker) Accounts() []wire.Account {
	book := &c.accounts
	stories := slices.Clone(book.unsettled)
	for s := range c.sessions.values() {
		s.updateStory()
		stories = append(stories, s.story)
	}
	slices.SortFunc(stories, func(a, b *story) int { return cmp.Compare(a.number, b.number) })
	all := slices.Clone(book.listed)
	for _, st := range stories {
		all = append(all, st.account(book))
	}
	if book.outside.fatal != nil {
		all = append(all, book.outside.account(book))
	}
	forgotten := book.opened - len(stories)
	for outcome, n := range book.settled {
		forgotten -= n
		if n > maxListed {
			all = append(all, wire.Account{Outcome: outcome, Count: n - maxListed, Message: "there are too many to list each one"})
		}
	}
	saysUnknown := slices.ContainsFunc(all, func(a wire.Account) bool { return a.Outcome == wire.OutcomeUnknown })
	switch {
	case forgotten > 0:
		all = append(all, wire.Account{Outcome: wire.OutcomeUnknown, Count: forgotten, Message: "too many were open at once"})
	case c.lastGap > 0 && !saysUnknown:
		all = append(all, wire.Account{Outcome: wire.OutcomeUnknown, Message: "some of it went unseen, perhaps whole sessions"})
	case len(all) == 0:
		all = append(all, wire.Account{
			Outcome: wire.OutcomeUnused, Message: "no client connected",
			Hint: "check that the client is set up to go through mcpmitm, and restart it",
		})
	}
	SortAccounts(all)
	return all
}

// SortAccounts puts the worst accounts first, and keeps the order of those with the same outcome.
func SortAccounts(all []wire.Account) {
	slices.SortStableFunc(all, func(a, b wire.Account) int {
		return cmp.Compare(slices.Index(worstFirst, a.Outcome), slices.Index(worstFirst, b.Outcome))
	})
}

// open begins the story of a new session.
func (book *accounts) open(session string) *story {
	book.opened++
	return &story{session: session, number: book.opened}
}

// close keeps the story of a session that is over.
func (book *accounts) close(s *session) {
	s.story.closed = true
	s.updateStory()
	book.unsettled = append(book.unsettled, s.story)
	if len(book.unsettled) <= maxUnsettled {
		return
	}
	account := book.unsettled[0].account(book)
	book.unsettled = book.unsettled[1:]
	if book.settled == nil {
		book.settled = map[wire.Outcome]int{}
	}
	book.settled[account.Outcome]++
	if book.settled[account.Outcome] <= maxListed {
		book.listed = append(book.listed, account)
	}
}
