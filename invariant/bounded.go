package invariant

import "iter"

// bounded is a map that keeps at least the entries last put, up to a limit, and at most twice as many. What it forgets
// depends only on the order of calls, so that live and offline checking agree. The zero value is ready for use.
type bounded[K comparable, V any] struct {
	newer, older map[K]V
	forgot       bool
}

func (b *bounded[K, V]) get(key K) V {
	v, _ := b.lookup(key)
	return v
}

func (b *bounded[K, V]) lookup(key K) (V, bool) {
	if v, ok := b.newer[key]; ok {
		return v, true
	}
	v, ok := b.older[key]
	return v, ok
}

func (b *bounded[K, V]) put(key K, v V, limit int) {
	delete(b.older, key)
	if len(b.newer) >= limit {
		b.forgot = b.forgot || len(b.older) > 0
		b.newer, b.older = nil, b.newer
	}
	if b.newer == nil {
		b.newer = map[K]V{}
	}
	b.newer[key] = v
}

func (b *bounded[K, V]) remove(key K) {
	delete(b.newer, key)
	delete(b.older, key)
}

func (b *bounded[K, V]) len() int { return len(b.newer) + len(b.older) }

// values yields every value, in no order.
func (b *bounded[K, V]) values() iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, m := range [...]map[K]V{b.newer, b.older} {
			for _, v := range m {
				if !yield(v) {
					return
				}
			}
		}
	}
}

// digest is FNV-1a. It has no random seed, so that a collision is the same in every run.
func digest(parts ...string) uint64 {
	h := uint64(14695981039346656037)
	for _, s := range parts {
		for i := range len(s) {
			h = (h ^ uint64(s[i])) * 1099511628211
		}
		h = (h ^ 0xff) * 1099511628211
	}
	return h
}
