package record

import (
	"slices"
	"strings"
)

const (
	minEcho   = 8      // the length of the shortest secret that is looked for
	maxEchoes = 20_000 // how many are remembered; credentials in use are learnt again with each request
	stride    = minEcho - 3
)

// echoes finds known secrets in any text, at a cost that does not grow with their number. It indexes each group of four
// bytes in a secret's last minEcho, so that a look at every stride-th place of a text must meet one of them. Ends are
// used because tokens of one issuer start alike.
type echoes struct {
	known  map[string]bool
	groups map[uint32][]echo
	filter []bool // by hash: whether groups might have a key
}

type echo struct {
	secret string
	offset int // of the group in the secret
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
			if letters++; c <= 'Z' && i > 0 {
				capitals++
			}
		}
	}
	return len(secret) >= minEcho && letters >= 2 &&
		(digits > 0 || capitals >= 2 && capitals < letters-1 || hyphens > 0 && len(secret) >= 12 || len(secret) >= 16)
}

func group(s string, i int) (key uint32, hash uint16) {
	b := s[i : i+4]
	key = uint32(b[0]) | uint32(b[1])<<8 | uint32(b[2])<<16 | uint32(b[3])<<24
	return key, uint16(key * 2654435761 >> 16)
}

func (e *echoes) add(secret string) {
	if len(secret) < minEcho || e.known[secret] || strings.Contains(secret, hidden) {
		return
	}
	if e.known == nil || len(e.known) >= maxEchoes {
		*e = echoes{map[string]bool{}, map[uint32][]echo{}, make([]bool, 1<<16)}
	}
	secret = strings.Clone(secret)
	e.known[secret] = true
	for offset := len(secret) - minEcho; offset+4 <= len(secret); offset++ {
		key, hash := group(secret, offset)
		e.groups[key], e.filter[hash] = append(e.groups[key], echo{secret, offset}), true
	}
}

// mask returns text itself if it holds no known secret.
func (e *echoes) mask(text string, replace replacer) string {
	if e.known == nil {
		return text
	}
	var found [][2]int
	for i := 0; i+4 <= len(text); i += stride {
		key, hash := group(text, i)
		if !e.filter[hash] {
			continue
		}
		for _, c := range e.groups[key] {
			if start := i - c.offset; start >= 0 && strings.HasPrefix(text[start:], c.secret) {
				found = append(found, [2]int{start, start + len(c.secret)})
			}
		}
	}
	if found == nil {
		return text
	}
	slices.SortFunc(found, func(a, b [2]int) int {
		if a[0] == b[0] {
			return b[1] - a[1]
		}
		return a[0] - b[0]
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
