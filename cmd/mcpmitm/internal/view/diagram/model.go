package diagram

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/content"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/show"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// model is what the diagram keeps of the events between an agent and its model.
type model struct {
	offer *entry // the latest
	uses  map[*thread]*toolUse
}

// toolUse is the rows of a sessions.ToolUse. They are part of the thread of its request, if the agent made one.
type toolUse struct {
	offer, asked, told *entry // only asked is never nil
	latest             *thread
}

func isModel(t wire.EventType) bool {
	return t == wire.EventModelOffer || t == wire.EventModelCall || t == wire.EventModelResult || t == wire.EventModelEnd
}

func modelOf(e *wire.Event) *wire.Model { return cmp.Or(e.Model, &wire.Model{}) }

func (d *Diagram) addModel(e *entry, event *wire.Event) {
	paired := d.history.ToolUse(event)
	switch {
	case e.Type == wire.EventModelOffer:
		d.model.offer = e
	case paired == nil:
	case e.Type == wire.EventModelCall:
		e.thread = d.newThread(e, subject{method: "tools/call", tool: paired.Tool})
		put(&d.model.uses, e.thread, &toolUse{offer: d.model.offer, asked: e, latest: e.thread})
	default:
		use := d.toolUse(paired)
		e.thread, use.told = use.latest, cmp.Or(use.told, e)
	}
}

func (d *Diagram) toolUse(paired *sessions.ToolUse) *toolUse {
	return d.model.uses[d.find(paired.AskedSeq).thread]
}

// joinToolUse gives a call the model's rows, if it was made for the model.
func (d *Diagram) joinToolUse(t *thread, paired *sessions.ToolUse) {
	if paired == nil {
		return
	}
	use := d.toolUse(paired)
	if use.asked.thread.request() == nil {
		delete(d.model.uses, use.asked.thread)
		use.asked.thread = t
	}
	d.model.uses[t], use.latest = use, t
}

func modelBrief(e show.Entry) brief {
	m := modelOf(e.Event)
	b := brief{class: "notification", title: subjectLabel("tools/call", cmp.Or(m.Tool, m.As)), gist: label(e.Detail(maxText))}
	switch e.Type {
	case wire.EventModelOffer:
		b.title = "offers " + human.Count(len(m.Tools), "tool")
	case wire.EventModelCall:
		b.class = "request"
	case wire.EventModelResult:
		b.class, b.outcome = "response", toldTags(m)
	default:
		b.title = "last answer"
	}
	return b
}

func toldTags(m *wire.Model) []Tag {
	var tags []Tag
	if m.Failed {
		tags = append(tags, Tag{"failed", "error"})
	}
	for _, kind := range m.Media[:min(len(m.Media), maxParts)] {
		tags = append(tags, Tag{"plain", label(kind)})
	}
	return tags
}

func drawModel(e *entry, b brief, r *Row, near, far *Span) {
	r.Class = b.class
	*near = Span{Class: "line client to-left", Title: b.title, Tags: slices.Clone(b.outcome)}
	if e.isFromModel() {
		near.Class = "line model to-right"
	}
	far.Detail = b.gist
}

func (e *entry) isFromModel() bool {
	return e.Type == wire.EventModelCall || e.Type == wire.EventModelEnd
}

// withModelParts puts around the parts of a call what the model asked and was told, and then how the tool was offered to it.
func (d *Diagram) withModelParts(parts []Part, use *toolUse, selected *entry) []Part {
	asked := modelOf(d.read(use.asked))
	if use.asked.thread.request() != nil {
		parts = slices.Insert(parts, 0, d.part(use.asked, selected))
	}
	if use.told != nil {
		parts = append(parts, d.part(use.told, selected))
	}
	if use.offer == nil {
		return parts
	}
	for _, tool := range modelOf(d.read(use.offer)).Tools {
		if tool.Name == cmp.Or(asked.As, asked.Tool) {
			return append(parts, Part{Seq: use.offer.seq, Title: use.offer.role(), Body: jsonBody(offerOf(tool))})
		}
	}
	return parts
}

func (d *Diagram) modelPart(e *entry) Part {
	m := modelOf(d.read(e))
	p := Part{Seq: e.seq, Title: e.role()}
	switch e.Type {
	case wire.EventModelOffer:
		offers := []offer{}
		for _, tool := range m.Tools {
			offers = append(offers, offerOf(tool))
		}
		p.Body = jsonBody(offers)
	case wire.EventModelCall:
		p.Body = jsonBody(struct {
			Name      string          `json:"name"`
			Arguments json.RawMessage `json:"arguments,omitempty"`
		}{cmp.Or(m.As, m.Tool), asJSON(m.Arguments)})
	case wire.EventModelResult:
		p.Size, p.Tags = len(m.Told), toldTags(m)
		p.Body = Body{Text: m.Told, Blocks: []content.Block{{Kind: content.Text, Value: m.Told}}, Failed: m.Failed}
	default:
		p.Body = jsonBody(m)
	}
	return p
}

// offer is a tool as the model saw it.
type offer struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
}

func offerOf(tool wire.OfferedTool) offer {
	return offer{tool.Name, tool.Description, asJSON(tool.Schema)}
}

// asJSON quotes a text that is not JSON, as masking may leave it.
func asJSON(text string) json.RawMessage {
	if text != "" && !json.Valid([]byte(text)) {
		text = wire.Quote(text)
	}
	return json.RawMessage(text)
}
