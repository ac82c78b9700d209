package secret

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// partSize is how much of a value's start or end shows that a text holds a part of it.
const partSize = 16

// maskModel hides what maskMessage hides and no more, so that what a model was told can be compared with what a server said.
func (m *Masker) maskModel(model wire.Model) *wire.Model {
	inJSON := func(text string) string { return m.secrets.replaceInMessage(wire.Parse(text), m.salt.placeholder).Raw }
	model.Tool, model.As = m.maskEchoes(model.Tool), m.maskEchoes(model.As)
	model.Arguments = inJSON(model.Arguments)
	model.Told = m.secrets.replaceInProse(model.Told, m.salt.placeholder)
	model.Media = mapStrings(model.Media, m.maskEchoes)
	model.Uncalled = mapStrings(model.Uncalled, m.maskEchoes)
	model.Tools = slices.Clone(model.Tools)
	for i, t := range model.Tools {
		model.Tools[i] = wire.OfferedTool{
			Name: m.maskEchoes(t.Name), Tool: m.maskEchoes(t.Tool), Description: m.maskEchoes(t.Description), Schema: inJSON(t.Schema),
		}
	}
	return &model
}

// model redacts each field as if it stood in the message that it repeats, so that the rules for paths reach it.
func (r *Redactor) model(model wire.Model) *wire.Model {
	if r.standIns == nil {
		r.standIns = map[string]string{}
	}
	calledAs := func(tool string) string { return r.textAt(tool, "params", "name") }
	model.Tool = calledAs(model.Tool)
	model.As = r.prose(model.As)
	model.Arguments = r.jsonAt(model.Arguments, `{"params":{"arguments":`, `}}`, "params.arguments")
	model.Told = r.told(model.Told)
	model.Media = mapStrings(model.Media, func(kind string) string { return r.text(kind, true) })
	model.Uncalled = mapStrings(model.Uncalled, calledAs)
	model.Tools = slices.Clone(model.Tools)
	for i, t := range model.Tools {
		t.Tool = r.textAt(t.Tool, "result", "tools", "0", "name")
		t.Name = r.prose(t.Name)
		t.Description = r.textAt(t.Description, "result", "tools", "0", "description")
		t.Schema = r.jsonAt(t.Schema, `{"result":{"tools":[{"inputSchema":`, `}]}}`, "result.tools.0.inputSchema")
		model.Tools[i] = t
	}
	return &model
}

func (r *Redactor) textAt(text string, path ...string) string {
	if text == "" {
		return ""
	}
	return wire.Unquote(r.scalar(path, wire.Quote(text), false, r.secretAt(path)))
}

func (r *Redactor) jsonAt(value, before, after, path string) string {
	if wire.Scan(value, nil) != nil {
		return r.prose(value)
	}
	message := wire.Parse(before + value + after)
	if !message.IsJSON() {
		return hidden
	}
	// A pattern may match one of the keys around the value, which then cannot be found again.
	return cmp.Or(gjson.Get(r.body(&message), path).Raw, hidden)
}

// told redacts an agent's wording of a result. No path can be followed in it, so it looks for each value that was replaced
// before: as it was, and escaped for JSON once or twice. If it finds only a part of one, it keeps nothing.
func (r *Redactor) told(text string) string {
	if text == "" {
		return ""
	}
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	values := slices.SortedFunc(maps.Keys(r.standIns), longestFirst)
	var spelt []string
	for _, value := range values {
		once := escaped(value)
		for _, spelling := range slices.Compact([]string{escaped(once), once, value}) {
			text = r.replaceRepeats(text, spelling, r.standIns[value])
			spelt = append(spelt, spelling)
		}
	}
	holdsPart := func(value string) bool {
		return len(value) > partSize && (strings.Contains(text, value[:partSize]) || strings.Contains(text, value[len(value)-partSize:]))
	}
	if slices.ContainsFunc(spelt, holdsPart) {
		r.Replaced++
		return r.salt.placeholder(text)
	}
	return r.prose(text)
}

func escaped(text string) string {
	quoted := wire.Quote(text)
	return quoted[1 : len(quoted)-1]
}

// replaceRepeats replaces a value wherever it stands, but a plain word or a number only where it stands alone.
func (r *Redactor) replaceRepeats(text, value, standIn string) string {
	var out strings.Builder
	anywhere := distinctive(value)
	done := 0
	for from := 0; ; {
		found := strings.Index(text[from:], value)
		if found < 0 {
			return out.String() + text[done:]
		}
		start, end := from+found, from+found+len(value)
		from = start + 1
		if anywhere || wholeWord(text, start, end) {
			out.WriteString(text[done:start])
			out.WriteString(standIn)
			done, from = end, end
			r.Replaced++
		}
	}
}
