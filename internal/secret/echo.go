package secret

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

const (
	groupSize = 4      // the bytes in one key of the index; a shorter secret is not looked for
	tailSize  = 8      // how much of a secret's end is indexed
	headSize  = 6      // how much of a clipped secret must be left for it to be recognised
	maxEchoes = 20_000 // how many are remembered beside the kept ones; credentials in use are learnt again with each request
)

// echoes finds the places where a text repeats a known secret, at a cost that does not grow with the number of secrets.
//
// It indexes every group of four bytes in a secret's tail. The groups overlap, so a search can move several bytes at a time
// and still land on one of them. Tails are indexed because the tokens of one issuer all start alike.
type echoes struct {
	known  map[string]bool
	kept   map[string]bool     // those that are never forgotten
	heads  map[string][]string // the secrets, by their first bytes
	groups map[uint32][]echo
	filter []bool // by hash: whether groups might have a key
	stride int    // how far a search may move without missing the shortest tail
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
	if len(secret) < 8 || letters < 2 {
		return false
	}
	mixedCase := capitals >= 2 && capitals < letters-1
	return digits > 0 || mixedCase || hyphens > 0 && len(secret) >= 12 || len(secret) >= 16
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
	if e.known == nil || len(e.known) >= maxEchoes+len(e.kept) {
		e.forget()
	}
	e.index(strings.Clone(secret))
}

// keep adds a secret that is never forgotten.
func (e *echoes) keep(secret string) {
	e.add(secret)
	if e.known[secret] {
		e.kept[secret] = true
	}
}

// forget starts afresh with only the kept secrets.
func (e *echoes) forget() {
	kept := e.kept
	*e = echoes{
		known: map[string]bool{}, kept: map[string]bool{}, heads: map[string][]string{},
		groups: map[uint32][]echo{}, filter: make([]bool, 1<<16), stride: tailSize,
	}
	for secret := range kept {
		e.kept[secret] = true
		e.index(secret)
	}
}

func (e *echoes) index(secret string) {
	e.known[secret] = true
	if len(secret) > headSize {
		head := secret[:headSize]
		e.heads[head] = append(e.heads[head], secret)
	}
	tail, weak := min(len(secret), tailSize), !distinctive(secret)
	e.stride = min(e.stride, tail-groupSize+1)
	for offset := len(secret) - tail; offset+groupSize <= len(secret); offset++ {
		key, hash := group(secret, offset)
		e.groups[key] = append(e.groups[key], echo{secret, offset, weak})
		e.filter[hash] = true
	}
}

// wholeWord reports whether text[start:end] stands alone. The letter of an escape, as in \n, is part of no word.
func wholeWord(text string, start, end int) bool {
	return (start == 0 || !isAlphanumeric(text[start-1]) || start > 1 && text[start-2] == '\\') &&
		(end == len(text) || !isAlphanumeric(text[end]))
}

// mask replaces the known secrets in text, and the weak ones among them only if weakToo is set.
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

// maskClipped hides the start of a known secret wherever an ellipsis stands for its end.
func (e *echoes) maskClipped(text string) string {
	if e.known == nil || !strings.Contains(text, human.Ellipsis) {
		return text
	}
	pieces := strings.Split(text, human.Ellipsis)
	for i, piece := range pieces[:len(pieces)-1] {
		for start := max(len(piece)-maxEchoSize, 0); start+headSize <= len(piece); start++ {
			rest := piece[start:]
			if slices.ContainsFunc(e.heads[rest[:headSize]], func(secret string) bool { return strings.HasPrefix(secret, rest) }) {
				pieces[i] = piece[:start] + hidden
				break
			}
		}
	}
	return strings.Join(pieces, human.Ellipsis)
}

// trimHead drops the end of a text if that could begin a known secret, and is too short for maskClipped to be sure.
func (e *echoes) trimHead(text string) string {
	longest := 0
	for secret := range e.known {
		for n := min(len(secret), headSize) - 1; n > longest; n-- {
			if strings.HasSuffix(text, secret[:n]) {
				longest = n
			}
		}
	}
	return text[:len(text)-longest]
}
