package invariant

import (
	"cmp"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxValues   = 1 << 16
	maxCallers  = 1 << 14
	filterWords = 1 << 19 // 4 MiB
)

// tracer follows distinctive values from one caller to another. It keeps their digests, never the values.
type tracer struct {
	isolated bool
	active   bool // there are callers to tell apart
	values   bounded[uint64, source]
	aliases  bounded[string, string] // from a credential to the first that its session used
	// harmless has the values that may reach anybody, and each value combined (by ^) with everyone who sent it. As it
	// fills up, leaks are missed, but none is made up.
	harmless bloomFilter
}

// source is where a value was first sent.
type source struct {
	wire.Place
	caller   string
	firstSeq int64 // of its session
}

// bloomFilter is a set of digests, of a fixed size, that never forgets one but may claim one that it was not given.
type bloomFilter struct{ words []uint64 }

// bits returns the four bits, all in one word, that stand for a digest.
func (f *bloomFilter) bits(h uint64) (word *uint64, mask uint64) {
	if f.words == nil {
		f.words = make([]uint64, filterWords)
	}
	h = (h ^ h>>32) * 0x9e3779b97f4a7c15
	return &f.words[h>>32%filterWords], 1<<(h>>8&63) | 1<<(h>>14&63) | 1<<(h>>20&63) | 1<<(h>>26&63)
}

func (f *bloomFilter) add(h uint64) {
	word, mask := f.bits(h)
	*word |= mask
}

func (f *bloomFilter) has(h uint64) bool {
	word, mask := f.bits(h)
	return *word&mask == mask
}

// noteCaller notes the credentials of a request. A session that changes its token is still one caller.
func (s *session) noteCaller(caller string) {
	if caller == "" || caller == s.http.caller {
		return
	}
	t := &s.checker.tracer
	t.active = true
	if s.http.caller == "" {
		s.http.caller = strings.Clone(caller)
	} else if t.aliases.get(caller) == "" {
		t.aliases.put(strings.Clone(caller), t.identity(s.http.caller), maxCallers)
	}
}

// identity returns the first credentials that a caller is known to have used.
func (t *tracer) identity(caller string) string { return cmp.Or(t.aliases.get(caller), caller) }

// noteValues notes the values in what the server was given.
func (s *session) noteValues(m *message) {
	t, caller := &s.checker.tracer, s.http.caller
	bySession, byCaller := digest("session", s.name), digest("caller", t.identity(caller))
	t.scan(m.Raw, func(h uint64, _ string) {
		t.harmless.add(h ^ bySession)
		switch {
		case t.isolated:
		case caller != "":
			t.harmless.add(h ^ byCaller)
		default:
			t.harmless.add(h) // a value that was sent without credentials is private to nobody
		}
	})
	if m.event.From == wire.Proxy && len(m.event.Faults) > 0 {
		return
	}
	for _, data := range [...]string{m.params.get("arguments"), m.params.get("inputResponses"), m.result.get("content")} {
		t.scan(data, func(h uint64, _ string) {
			if _, traced := t.values.lookup(h); !traced && !t.harmless.has(h) {
				t.values.put(h, source{wire.Place{Session: s.name, Seq: s.seq}, caller, s.firstSeq}, maxValues)
			}
		})
	}
}

// judgeValues judges the values in what the server sent. The request that it answers is r, or nil.
func (s *session) judgeValues(m *message, r *request) {
	t := &s.checker.tracer
	caller := t.identity(s.http.caller)
	public := r != nil && (wire.IsHandshake(r.Note.method) || r.Note.method == "tools/list" || r.Note.method == "prompts/list")
	bySession, byCaller := digest("session", s.name), digest("caller", caller)
	t.scan(m.Raw, func(h uint64, value string) {
		from, traced := t.values.lookup(h)
		switch {
		case !traced || public:
			t.harmless.add(h)
		case m.reported || from.Session == s.name || t.harmless.has(h) || t.harmless.has(h^bySession) || !s.seenSince(s.firstSeq):
		case from.firstSeq <= s.lastGap: // the gap may hide that the server told the sender this value, or that its token changed
		case t.isolated || t.identity(from.caller) != caller && !t.harmless.has(h^byCaller):
			v := violation{check: crossSessionData, origin: &wire.Place{Session: from.Session, Seq: from.Seq}}
			if t.isolated {
				v.severity = wire.Error
			}
			m.reportViolation(v, "the value %q, which session %s sent, reached session %s", human.Clip(value, 60), from.Session, s.name)
		}
	})
}
