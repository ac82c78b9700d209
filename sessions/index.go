package sessions

import (
	"hash/maphash"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// index is a hash table of entries by id and scope. Unlike a map, it keeps its chains and hashes in the entries, so removing
// one hashes nothing. The zero value is ready for use.
type index[T any] struct {
	buckets []*Entry[T] // a power of two; each is a chain through Entry.sameBucket
	len     int
}

var idSeed, scopeSeed = maphash.MakeSeed(), maphash.MakeSeed()

// hashOf is seeded, so that a peer cannot choose ids that collide.
func hashOf(id wire.ID, scope string) uint32 {
	hash := maphash.String(idSeed, string(id))
	if scope != "" {
		hash += maphash.String(scopeSeed, scope)
	}
	return uint32(hash)
}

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
