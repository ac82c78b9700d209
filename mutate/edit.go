package mutate

import (
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// with returns the packet carrying other bytes.
func (p Packet) with(raw string) Packet {
	p.Message = wire.Parse(raw)
	return p
}

// withParts returns the packet with the message, or each element of a batch, rewritten. All other bytes are kept.
func (p Packet) withParts(rewrite func(part wire.Message) string) Packet {
	var out strings.Builder
	rest := p.Message.Raw
	for _, part := range p.Message.Parts() {
		before, after, _ := strings.Cut(rest, part.Raw)
		out.WriteString(before)
		out.WriteString(rewrite(part))
		rest = after
	}
	return p.with(out.String() + rest)
}

// withPart returns the packet with one of its parts replaced.
func (p Packet) withPart(old wire.Message, raw string) Packet {
	return p.withParts(func(part wire.Message) string {
		if part.Raw == old.Raw {
			return raw
		}
		return part.Raw
	})
}

// editing makes the fire step of a fault that only rewrites what matched. An edit that changes nothing is no firing.
func editing(edit func(s *site, p Packet, m wire.Message) string) func(*site, Packet) bool {
	return func(s *site, p Packet) bool {
		if p.Message.Kind == wire.Invalid {
			return false
		}
		raw := edit(s, p, s.subject)
		if raw == s.subject.Raw {
			return false
		}
		s.pass(p.withPart(s.subject, raw))
		return true
	}
}

// setPath returns a JSON text with the value at an sjson path replaced, or removed if value is empty. If that cannot be
// done, it returns the text as it was.
func setPath(raw, path, value string) string {
	// sjson drops the white space around a value to which it adds a member.
	core := strings.Trim(raw, blanks)
	var edited string
	var err error
	if value == "" {
		edited, err = sjson.Delete(core, path)
	} else {
		edited, err = sjson.SetRaw(core, path, value)
	}
	if err != nil {
		return raw
	}
	before, after, _ := strings.Cut(raw, core)
	return before + edited + after
}

func setID(raw string, id wire.ID) string { return setPath(raw, "id", string(id)) }

// stray appends the spec's mark to each text of a response.
func (s *site) stray(p Packet) Packet {
	mark := wire.Quote(s.text("mark"))[1:]
	if mark == `"` || p.Message.Kind == wire.Invalid {
		return p
	}
	return p.withParts(func(m wire.Message) string {
		raw := m.Raw
		for _, texts := range []string{"result.content.#.text", "result.contents.#.text", "result.messages.#.content.text", "result.content.text", "error.message"} {
			found := gjson.Get(raw, texts)
			list := found.Array()
			for i := len(list) - 1; i >= 0; i-- {
				if end := list[i].Index + len(list[i].Raw); list[i].Type == gjson.String && list[i].Index > 0 {
					raw = raw[:end-1] + mark + raw[end:]
				}
			}
		}
		if raw == m.Raw && gjson.Get(raw, "result.content").IsArray() {
			raw = setPath(raw, "result.content.-1", `{"type":"text","text":"`+mark+`}`)
		}
		return raw
	})
}
