package secret

import (
	"cmp"
	"slices"
	"strings"
)

const (
	groupSize = 4      // and so the length of the shortest secret that is looked for
	tailSize  = 8      // how much of a secret's end is indexed
	maxEchoes = 20_000 // how many are remembered; credentials in use are learnt again with each request
)

// echoes finds known secrets in any text, at a cost that does not grow with their number. It indexes each group of four
// bytes at a secret's end, so that a look at every stride-th place of a text must meet one of them. Ends are
// used because tokens of one issuer start alike.
type echoes struct {
	known  map[string]bool
	groups map[uint32][]echo
	filter []bool // by hash: whether groups might have a key
	stride int
}

type echo struct {
	secret string
	offset int  // of the group in the secret
	weak   bool // not distinctive, so it counts only as a whole word
}

// distinctive reports whether a secret is unlike ordinary text, so that replacing it everywhere damages none.
func distinctive(secret string) bool {
	var letters, digits, capitals, hyphens int
	for i, c := range []byte(secret) {
		switch {
		case c >= '0' && c <= '9':
			digits++
		case c == '-' || c == '_':
			hyphens++
		case isAlphanumeric(c):
			letters++
			if c <= 'Z' && i > 0 {
				capitals++
			}
		}
	}
	return len(secret) >= 8 && letters >= 2 &&
		(digits > 0 || capitals >= 2 && capitals < letters-1 || hyphens > 0 && len(secret) >= 12 || len(secret) >= 16)
}

func group(s string, i int) (key uint32, hash uint16) {
	b := s[i : i+4]
	key = uint32(b[0]) | uint32(b[1])<<8 | uint32(b[2])<<16 | uint32(b[3])<<24
	return key, uint16(key * 2654435761 >> 16)
}

func (e *echoes) add(secret string) {
	if len(secret) < groupSize || e.known[secret] || strings.Contains(secret, hidden) {
		return
	}
	if e.known == nil || len(e.known) >= maxEchoes {
		*e = echoes{map[string]bool{}, map[uint32][]echo{}, make([]bool, 1<<16), tailSize}
	}
	secret = strings.Clone(secret)
	e.known[secret] = true
	tail, weak := min(len(secret), tailSize), !distinctive(secret)
	e.stride = min(e.stride, tail-groupSize+1)
	for offset := len(secret) - tail; offset+groupSize <= len(secret); offset++ {
		key, hash := group(secret, offset)
		e.groups[key], e.filter[hash] = append(e.groups[key], echo{secret, offset, weak}), true
	}
}

// wholeWord reports whether text[start:end] stands alone. The letter of an escape, as in \n, is part of no word.
func wholeWord(text string, start, end int) bool {
	return (start == 0 || !isAlphanumeric(text[start-1]) || start > 1 && text[start-2] == '\\') &&
		(end == len(text) || !isAlphanumeric(text[end]))
}

// mask returns text itself if it holds no known secret. It leaves the weak ones unless asked.
func (e *echoes) mask(text string, weakToo bool, replace replacer) string {
	if e.known == nil {
		return text
	}
	var found [][2]int
	for i := 0; i+groupSize <= len(text); i += e.stride {
		key, hash := group(text, i)
		if !e.filter[hash] {
			continue
		}
		for _, c := range e.groups[key] {
			start, end := i-c.offset, i-c.offset+len(c.secret)
			if start >= 0 && strings.HasPrefix(text[start:], c.secret) && (!c.weak || weakToo && wholeWord(text, start, end)) {
				found = append(found, [2]int{start, end})
			}
		}
	}
	if found == nil {
		return text
	}
	slices.SortFunc(found, func(a, b [2]int) int {
		return cmp.Or(a[0]-b[0], b[1]-a[1])
	})
	var out strings.Builder
	done := 0
	for _, span := range found {
		if span[0] >= done {
			out.WriteString(text[done:span[0]])
			out.WriteString(replace(text[span[0]:span[1]]))
		}
		done = max(done, span[1])
	}
	return out.String() + text[done:]
}
