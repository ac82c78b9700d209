package sessions

import (
	"hash/maphash"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// index is a hash table of entries by id and scope. Unlike a map, it puts consecutive ids side by side, so that a peer that
// counts its requests does not cost a miss of the processor's cache at each lookup. The zero value is ready for use.
type index[T any] struct {
	buckets []*Entry[T] // a power of two; each is a chain through Entry.sameBucket
	len     int
}

var idSeed, scopeSeed = maphash.MakeSeed(), maphash.MakeSeed()

// hashOf adds the number that an id ends in, up to four digits of it, to a hash of the rest. That is seeded, so the longest
// chain that a peer can choose is about a hundred entries.
func hashOf(id wire.ID, scope string) uint32 {
	rest := strings.TrimSuffix(string(id), `"`)
	var number uint32
	for unit := uint32(1); unit <= 1000 && endsInDigit(rest); unit *= 10 {
		last := len(rest) - 1
		number += unit * uint32(rest[last]-'0')
		rest = rest[:last]
	}
	hash := uint32(maphash.String(idSeed, rest))
	if scope != "" {
		hash += uint32(maphash.String(scopeSeed, scope))
	}
	return hash + number
}

func endsInDigit(s string) bool { return s != "" && s[len(s)-1] >= '0' && s[len(s)-1] <= '9' }

func (x *index[T]) bucket(hash uint32) **Entry[T] { return &x.buckets[hash&uint32(len(x.buckets)-1)] }

// get returns the entry with an id and a scope, or nil.
func (x *index[T]) get(id wire.ID, scope string) *Entry[T] {
	if x.len == 0 {
		return nil
	}
	return x.find(hashOf(id, scope), id, scope)
}

// twinOf returns the entry with the id and the scope of one that was once added, or nil. It may be that one itself.
func (x *index[T]) twinOf(e *Entry[T]) *Entry[T] {
	if x.len == 0 {
		return nil
	}
	return x.find(e.hash, e.ID, e.Scope)
}

func (x *index[T]) find(hash uint32, id wire.ID, scope string) *Entry[T] {
	for e := *x.bucket(hash); e != nil; e = e.sameBucket {
		if e.hash == hash && e.ID == id && e.Scope == scope {
			return e
		}
	}
	return nil
}

// put adds an entry, in place of the one with its id and scope. It returns that one, or nil.
func (x *index[T]) put(e *Entry[T]) (replaced *Entry[T]) {
	e.hash = hashOf(e.ID, e.Scope)
	replaced = x.twinOf(e)
	if replaced != nil {
		x.remove(replaced)
	}
	if x.len >= len(x.buckets)/2 {
		x.grow()
	}
	x.link(e)
	x.len++
	return replaced
}

func (x *index[T]) link(e *Entry[T]) {
	bucket := x.bucket(e.hash)
	e.sameBucket, *bucket = *bucket, e
}

func (x *index[T]) grow() {
	old := x.buckets
	x.buckets = make([]*Entry[T], max(2*len(old), 8))
	for _, e := range old {
		for e != nil {
			next := e.sameBucket
			x.link(e)
			e = next
		}
	}
}

// remove takes an entry that is in the index.
func (x *index[T]) remove(e *Entry[T]) {
	place := x.bucket(e.hash)
	for *place != e {
		place = &(*place).sameBucket
	}
	*place = e.sameBucket
	e.sameBucket = nil
	x.len--
}
