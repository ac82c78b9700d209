package sessions

import (
	"cmp"
	"iter"
	"slices"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	defaultLimit = 20_000 // of a ledger's open requests, and of its cancelled ones
	maxTwins     = 64     // unanswered requests that share an id, among those entered with Add
)

// Ledger is the one table that pairs messages with requests. It holds the requests of one sender, and takes ids and tokens
// in their Key spelling. The zero value is ready for use.
//
// Code that only waits for answers uses Enter, Cancel, and Take or Remove, and so keeps nothing that was answered. Code that
// must also know an answered request again uses Add and Close. Both look requests up by the same rule, that of Find.
//
// Deprecated: Only mcpmitm's own packages need this.
type Ledger[T any] struct {
	// Beyond these limits the oldest request is given up. Zero means 20,000.
	MaxOpen, MaxCancelled int

	Forgot bool // a limit was reached, and some request is no longer known
	Lost   bool // one of those had not been answered

	byID            index[T]             // the newest request with each
	byToken         map[string]*Entry[T] // likewise
	open, cancelled entryList[T]
	recent          []*Entry[T] // the latest that were entered with Add, oldest first
}

// scoped returns a map key. No token has a line break, and without a scope it costs nothing.
func scoped(token wire.ID, scope string) string {
	if scope == "" {
		return string(token)
	}
	return string(token) + "\n" + scope
}

// Enter adds an open request, which stays known until it is taken or removed.
func (l *Ledger[T]) Enter(e *Entry[T]) {
	l.insert(e)
	if l.open.len > cmp.Or(l.MaxOpen, defaultLimit) {
		l.evict(l.open.first)
	}
}

func (l *Ledger[T]) insert(e *Entry[T]) {
	if before := l.byID.put(e); before != nil {
		e.twins, before.twins = before.twins, nil
		if before.Answered == 0 {
			e.twins = append(e.twins, before)
		}
	}
	if e.Token != "" {
		if l.byToken == nil {
			l.byToken = map[string]*Entry[T]{}
		}
		l.byToken[scoped(e.Token, e.Scope)] = e
	}
	l.open.push(e)
}

// Cancel notes that nobody waits for an open request any more. It stays known, so that a late answer is paired with it and
// not with the next request that has its id.
func (l *Ledger[T]) Cancel(e *Entry[T]) {
	if !e.IsOpen() {
		return
	}
	l.open.remove(e)
	e.state = stateCancelled
	l.cancelled.push(e)
	if l.cancelled.len > cmp.Or(l.MaxCancelled, defaultLimit) {
		l.evict(l.cancelled.first)
	}
}

// keepAnswered notes a response, and keeps the request among the cancelled ones, for what may still be sent about it.
func (l *Ledger[T]) keepAnswered(e *Entry[T], seq int64) {
	e.Answered = max(seq, 1)
	if l.byID.twinOf(e) == e {
		l.Cancel(e)
	} else {
		l.Remove(e) // its id now means a newer request
	}
}

// Take removes and returns the request that a response answers, as Match finds it, or nil.
func (l *Ledger[T]) Take(id wire.ID, scope, stream string) *Entry[T] {
	e, _ := l.Match(id, scope, stream)
	if e != nil {
		l.Remove(e)
	}
	return e
}

// Remove closes a request and forgets it at once. Removing it again does nothing.
func (l *Ledger[T]) Remove(e *Entry[T]) {
	l.unlist(e)
	l.dropToken(e)
	newest := l.byID.twinOf(e)
	switch {
	case newest == e:
		l.promoteTwin(e)
	case newest == nil || len(newest.twins) == 0:
	case newest.twins[0] == e: // the usual case, which must not cost a move of all the others
		newest.twins[0] = nil
		newest.twins = newest.twins[1:]
	default:
		newest.twins = slices.DeleteFunc(newest.twins, func(twin *Entry[T]) bool { return twin == e })
	}
}

func (l *Ledger[T]) holds(e *Entry[T]) bool {
	newest := l.byID.twinOf(e)
	return newest == e || newest != nil && slices.Contains(newest.twins, e)
}

func (l *Ledger[T]) evict(e *Entry[T]) {
	l.Forgot, l.Lost = true, true
	l.Remove(e)
}

func (l *Ledger[T]) unlist(e *Entry[T]) {
	switch e.state {
	case stateOpen:
		l.open.remove(e)
	case stateCancelled:
		l.cancelled.remove(e)
	}
	e.state = stateClosed
}

func (l *Ledger[T]) dropToken(e *Entry[T]) {
	if e.Token == "" {
		return
	}
	if key := scoped(e.Token, e.Scope); l.byToken[key] == e {
		delete(l.byToken, key)
	}
}

// promoteTwin gives the place of the newest request with an id to the one before it, if there is one.
func (l *Ledger[T]) promoteTwin(newest *Entry[T]) {
	l.byID.remove(newest)
	last := len(newest.twins) - 1
	if last < 0 {
		return
	}
	twin := newest.twins[last]
	newest.twins[last] = nil
	twin.twins, newest.twins = newest.twins[:last], nil
	l.byID.put(twin)
}

// Add enters an open request, and forgets the closed ones that are not among the last keep.
func (l *Ledger[T]) Add(e *Entry[T], keep int) {
	l.insert(e)
	if e.twins != nil {
		l.trimTwins(e)
	}
	if l.open.len > cmp.Or(l.MaxOpen, defaultLimit) {
		l.Close(l.open.first)
	}
	l.recent = append(l.recent, e)
	for len(l.recent) > keep {
		if oldest := l.recent[0]; oldest.IsOpen() {
			oldest.overdue = true
		} else {
			l.forget(oldest)
		}
		l.recent[0] = nil
		l.recent = l.recent[1:]
	}
}

func (l *Ledger[T]) trimTwins(e *Entry[T]) {
	e.twins = slices.DeleteFunc(e.twins, func(twin *Entry[T]) bool { return twin.Answered != 0 })
	if len(e.twins) > maxTwins {
		l.Close(e.twins[0])
		e.twins = slices.Delete(e.twins, 0, 1)
		l.Lost = true
	}
}

// forget drops a closed request, together with the closed ones that had its id before it.
func (l *Ledger[T]) forget(e *Entry[T]) {
	l.Forgot = true
	l.Lost = l.Lost || e.Answered == 0
	l.dropToken(e)
	if l.byID.twinOf(e) == e {
		e.twins = slices.DeleteFunc(e.twins, func(twin *Entry[T]) bool { return !twin.IsOpen() })
		l.promoteTwin(e)
	}
}

// Close notes that no answer is due, or none any more, to a request that was entered with Add.
func (l *Ledger[T]) Close(e *Entry[T]) {
	if e.state == stateClosed {
		return
	}
	l.unlist(e)
	if e.overdue {
		l.recent = append(l.recent, e)
	}
}

// Find returns the request that an id most likely means on a stream, or nil. Where several share the id it prefers an
// unanswered one, then one made on that stream, then an open one, then the oldest.
func (l *Ledger[T]) Find(id wire.ID, scope, stream string) *Entry[T] {
	best := l.byID.get(id, scope)
	if best == nil {
		return nil
	}
	for _, twin := range slices.Backward(best.twins) {
		if twin.Answered == 0 && twin.rank(stream) >= best.rank(stream) {
			best = twin
		}
	}
	return best
}

// Match is Find for the id of a response. If no unanswered request has the id, it accepts "7" for 7 and 7 for "7", and says so.
func (l *Ledger[T]) Match(id wire.ID, scope, stream string) (e *Entry[T], retyped bool) {
	e = l.Find(id, scope, stream)
	if e != nil && e.Answered == 0 {
		return e, false
	}
	if other := id.Retyped(); other != "" {
		twin := l.Find(other, scope, stream)
		if twin != nil && twin.Answered == 0 && (e == nil || twin.IsOpen()) {
			return twin, true
		}
	}
	return e, false
}

// FindToken returns the latest request with a progress token, or nil.
func (l *Ledger[T]) FindToken(token wire.ID, scope string) *Entry[T] {
	return l.byToken[scoped(token, scope)]
}

// Len returns the number of open requests.
func (l *Ledger[T]) Len() int { return l.open.len }

// Oldest returns the request that has been open for longest, or nil.
func (l *Ledger[T]) Oldest() *Entry[T] { return l.open.first }

// Open yields the open requests, oldest first. The one just yielded may be closed, cancelled or removed meanwhile.
func (l *Ledger[T]) Open() iter.Seq[*Entry[T]] { return l.open.all() }

// Cancelled yields the requests that were cancelled and are still unanswered, in the order of their cancellations.
func (l *Ledger[T]) Cancelled() iter.Seq[*Entry[T]] { return l.cancelled.all() }

// Latest returns the newest of the recent requests that match, open or not, or nil. It knows only those entered with Add.
func (l *Ledger[T]) Latest(match func(*Entry[T]) bool) *Entry[T] {
	for _, e := range slices.Backward(l.recent) {
		if match(e) {
			return e
		}
	}
	return nil
}
