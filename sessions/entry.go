package sessions

import (
	"iter"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Entry is one request in a Ledger, with whatever its owner wants to note about it.
//
// Deprecated: Only mcpmitm's own packages need this.
type Entry[T any] struct {
	ID, Token wire.ID // in their Key spelling; Token is the progress token, if there is one
	Scope     string  // the POST to which ID and Token belong, or "" if they belong to the session
	Stream    string
	Answered  int64 // the seq of the first response, or zero
	Note      T

	state      entryState
	overdue    bool        // it was still open when it dropped out of the ledger's recent requests
	hash       uint32      // of ID and Scope, once it has been in an index
	sameBucket *Entry[T]   // the next in that index's chain
	twins      []*Entry[T] // earlier unanswered requests with the same id, oldest first; only the newest holds them
	prev, next *Entry[T]   // in the list of open requests, or in that of cancelled ones
}

type entryState uint8

const (
	stateOpen entryState = iota
	stateCancelled
	stateClosed
)

// IsOpen reports whether an answer is still due. A request can be closed without one, as by a cancellation.
func (e *Entry[T]) IsOpen() bool { return e.state == stateOpen }

// IsCancelled reports whether the request was cancelled, and its ledger still keeps it for a late answer.
func (e *Entry[T]) IsCancelled() bool { return e.state == stateCancelled }

// rank orders the requests that share an id, by how likely a message on a stream is to mean each.
func (e *Entry[T]) rank(stream string) int {
	rank := 0
	if e.Answered == 0 {
		rank += 4
	}
	if e.Stream == stream {
		rank += 2
	}
	if e.IsOpen() {
		rank++
	}
	return rank
}

// entryList holds entries, oldest first. The links are in the entries, so that adding one allocates nothing.
type entryList[T any] struct {
	first, last *Entry[T]
	len         int
}

func (l *entryList[T]) push(e *Entry[T]) {
	e.prev = l.last
	if l.last != nil {
		l.last.next = e
	} else {
		l.first = e
	}
	l.last = e
	l.len++
}

func (l *entryList[T]) remove(e *Entry[T]) {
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
	e.prev, e.next = nil, nil
	l.len--
}

func (l *entryList[T]) all() iter.Seq[*Entry[T]] {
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
