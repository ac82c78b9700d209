package sessions

import (
	"iter"
	"slices"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxWaiting = 20_000 // open requests in one ledger
	maxTwins   = 64     // unanswered requests that share an id
)

// Entry is one request in a Ledger, with whatever its owner wants to note about it.
type Entry[T any] struct {
	ID, Token wire.ID // in their Key spelling; Token is the progress token, if there is one
	Scope     string  // the POST to which ID and Token belong, or "" if they belong to the session
	Stream    string
	Answered  int64 // the seq of the first response, or zero
	Note      T

	closed     bool
	overdue    bool        // still open when its turn came to be forgotten
	twins      []*Entry[T] // earlier unanswered requests with the same id, oldest first
	prev, next *Entry[T]   // among the open entries
}

// IsOpen reports whether an answer is still due. A request can be closed without one, as by a cancellation.
func (e *Entry[T]) IsOpen() bool { return !e.closed }

// scoped returns a map key. No id has a line break, and without a scope it costs nothing.
func scoped(id wire.ID, scope string) string {
	if scope == "" {
		return string(id)
	}
	return string(id) + "\n" + scope
}

// Ledger holds the requests of one sender: the open ones, and the latest closed ones. The zero value is ready for use.
type Ledger[T any] struct {
	Forgot bool // some request is no longer known
	Lost   bool // one of those had not been answered

	byID, byToken map[string]*Entry[T]
	recent        []*Entry[T] // oldest first
	first, last   *Entry[T]
	open          int
}

// Add enters an open request, and forgets the closed ones that are not among the last keep.
func (l *Ledger[T]) Add(e *Entry[T], keep int) {
	if l.byID == nil {
		l.byID, l.byToken = map[string]*Entry[T]{}, map[string]*Entry[T]{}
	}
	key := scoped(e.ID, e.Scope)
	if before := l.byID[key]; before != nil && (before.Answered == 0 || len(before.twins) > 0) {
		e.twins = slices.DeleteFunc(append(before.twins, before), func(t *Entry[T]) bool { return t.Answered != 0 })
		before.twins = nil
		if len(e.twins) > maxTwins {
			l.Close(e.twins[0])
			e.twins, l.Lost = slices.Delete(e.twins, 0, 1), true
		}
	}
	l.byID[key] = e
	if e.Token != "" {
		l.byToken[scoped(e.Token, e.Scope)] = e
	}
	e.prev = l.last
	if l.last != nil {
		l.last.next = e
	} else {
		l.first = e
	}
	l.last = e
	l.open++
	if l.open > maxWaiting {
		l.Close(l.first)
	}
	for l.recent = append(l.recent, e); len(l.recent) > keep; l.recent = l.recent[1:] {
		if oldest := l.recent[0]; oldest.closed {
			l.forget(oldest)
		} else {
			oldest.overdue = true
		}
		l.recent[0] = nil
	}
}

func (l *Ledger[T]) forget(e *Entry[T]) {
	l.Forgot, l.Lost = true, l.Lost || e.Answered == 0
	if key := scoped(e.Token, e.Scope); e.Token != "" && l.byToken[key] == e {
		delete(l.byToken, key)
	}
	key := scoped(e.ID, e.Scope)
	if l.byID[key] != e {
		return
	}
	if open := slices.DeleteFunc(e.twins, func(t *Entry[T]) bool { return t.closed }); len(open) > 0 {
		heir := open[len(open)-1]
		l.byID[key], heir.twins = heir, open[:len(open)-1]
	} else {
		delete(l.byID, key)
	}
}

// Close notes that no answer is due to a request, or none any more.
func (l *Ledger[T]) Close(e *Entry[T]) {
	if e.closed {
		return
	}
	if e.prev != nil {
		e.prev.next = e.next
	} else {
		l.first = e.next
	}
	if e.next != nil {
		e.next.prev = e.prev
	} else {
		l.last = e.prev
	}
	e.closed, e.prev, e.next = true, nil, nil
	l.open--
	if e.overdue {
		l.recent = append(l.recent, e)
	}
}

// Find returns the request that an id most likely means on a stream, or nil. Where several share the id it prefers an
// unanswered one, then one made on that stream, then an open one, then the oldest.
func (l *Ledger[T]) Find(id wire.ID, scope, stream string) *Entry[T] {
	best := l.byID[scoped(id, scope)]
	if best == nil {
		return nil
	}
	for _, twin := range slices.Backward(best.twins) {
		if twin.Answered == 0 && twin.fit(stream) >= best.fit(stream) {
			best = twin
		}
	}
	return best
}

func (e *Entry[T]) fit(stream string) (rank int) {
	for _, fits := range [...]bool{e.Answered == 0, e.Stream == stream, !e.closed} {
		rank *= 2
		if fits {
			rank++
		}
	}
	return rank
}

// FindToken returns the latest request with a progress token, or nil.
func (l *Ledger[T]) FindToken(token wire.ID, scope string) *Entry[T] {
	return l.byToken[scoped(token, scope)]
}

// Open yields the open requests, oldest first. The one just yielded may be closed meanwhile.
func (l *Ledger[T]) Open() iter.Seq[*Entry[T]] {
	return func(yield func(*Entry[T]) bool) {
		for e := l.first; e != nil; {
			next := e.next
			if !yield(e) {
				return
			}
			e = next
		}
	}
}

// Latest returns the newest of the recent requests that match, open or not, or nil.
func (l *Ledger[T]) Latest(match func(*Entry[T]) bool) *Entry[T] {
	for _, e := range slices.Backward(l.recent) {
		if match(e) {
			return e
		}
	}
	return nil
}
