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
func editing(edit func(s *faultState, p Packet, m wire.Message) string) func(*faultState, Packet) bool {
	return func(s *faultState, p Packet) bool {
		if p.Message.Kind == wire.Invalid {
			return false
		}
		raw := edit(s, p, s.match)
		if raw == s.match.Raw {
			return false
		}
		s.pass(p.withPart(s.match, raw))
		return true
	}
}

// setPath returns a JSON text with the value at an sjson path replaced, or removed if value is empty. If that cannot be
// done, it returns the text as it was.
func setPath(raw, path, value string) string {
	// sjson drops the white space around a value to which it adds a member.
	core := strings.Trim(raw, whitespace)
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

// textPaths are the places where a response holds text for its reader.
var textPaths = []string{
	"result.content.#.text", "result.contents.#.text", "result.messages.#.content.text", "result.content.text", "error.message",
}

// withMark appends the spec's mark to each text of a response.
func (s *faultState) withMark(p Packet) Packet {
	mark := wire.Quote(s.text("mark"))[1:] // it ends with the closing quote, and replaces that of the text
	if s.text("mark") == "" || p.Message.Kind == wire.Invalid {
		return p
	}
	return p.withParts(func(m wire.Message) string {
		raw := m.Raw
		for _, path := range textPaths {
			raw = markTexts(raw, path, mark)
		}
		if raw == m.Raw && gjson.Get(raw, "result.content").IsArray() {
			raw = setPath(raw, "result.content.-1", `{"type":"text","text":"`+mark+`}`)
		}
		return raw
	})
}

// markTexts puts mark in place of the closing quote of each string at a gjson path.
func markTexts(raw, path, mark string) string {
	var out strings.Builder
	copied := 0
	for _, text := range gjson.Get(raw, path).Array() {
		if text.Type == gjson.String && text.Index > 0 {
			end := text.Index + len(text.Raw)
			out.WriteString(raw[copied : end-1])
			out.WriteString(mark)
			copied = end
		}
	}
	return out.String() + raw[copied:]
}
