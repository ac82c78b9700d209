package model

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// request is what an agent sent, whichever API carried it.
type request struct {
	api     string
	model   string
	stream  bool
	tools   []offeredTool
	history string   // the messages, as JSON
	results []result // all that the messages hold, oldest first
	schema  string   // that an answer in text must fit, if any

	streamAsList bool // Gemini's other way to stream, as one JSON array
	// In a thread of Anthropic's, only the first request names the tools. Each later one gives the id of the answer before it.
	inThread bool
	follows  string
}

type offeredTool struct {
	namespace, name, description string
	schema                       gjson.Result
}

// fullName joins the namespace and the name in the way of the agents that have no namespaces.
func (t offeredTool) fullName() string {
	if t.namespace == "" {
		return t.name
	}
	return strings.TrimSuffix(t.namespace, "__") + "__" + t.name
}

// result is what the agent says of one call. In Gemini's API it may have a name in place of an id.
type result struct {
	id, name string
	content
	failed bool
}

// content is the parts of a message.
type content struct {
	texts []string
	media []string // the types of the other parts
}

// reply is what the model answers: calls, or else a text.
type reply struct {
	id    string
	calls []*askedCall
	text  string
}

// readContent reads a string, or a list of parts as OpenAI and Anthropic spell them. A part of an unknown kind, such as an MCP
// block that the agent passed on as it was, counts as its JSON.
func readContent(value gjson.Result) content {
	var c content
	for _, part := range value.Array() {
		kind := part.Get("type").Str
		switch {
		case part.Type == gjson.String:
			c.texts = append(c.texts, part.Str)
		case strings.HasSuffix(kind, "text") && part.Get("text").Exists():
			c.texts = append(c.texts, part.Get("text").String())
		case part.Get("source.type").Str == "text":
			c.texts = append(c.texts, part.Get("source.data").Str)
		case slices.Contains(mediaKinds, kind):
			c.addMedia(part)
		default:
			c.texts = append(c.texts, part.Raw)
		}
	}
	return c
}

var mediaKinds = []string{"image", "image_url", "input_image", "audio", "input_audio", "file", "input_file", "document"}

// addMedia keeps a part's type, and its address if it only points to its data.
func (c *content) addMedia(part gjson.Result) {
	mediaType := first(part, "source.media_type", "mimeType", "mime_type").Str
	if format := part.Get("input_audio.format").Str; format != "" {
		mediaType = "audio/" + format
	}
	address := first(part, "image_url.url", "image_url", "audio_url", "file.file_data", "file_data", "file_url", "source.url", "url").Str
	if data, isData := strings.CutPrefix(address, "data:"); isData {
		mediaType = data[:strings.IndexAny(data+";", ";,")]
	} else if strings.Contains(address, "://") {
		c.texts = append(c.texts, address)
	}
	kind := strings.TrimSuffix(strings.TrimPrefix(part.Get("type").Str, "input_"), "_url")
	c.media = append(c.media, cmp.Or(mediaType, kind))
}

// attach adds a message that follows the last few results and has their media, because their own place takes only text. Nothing
// says whose the media are, so each result gets them. A message without media is the user's own.
func (r *request) attach(last int, followUp content) {
	if len(followUp.media) == 0 {
		return
	}
	for i := len(r.results) - last; i < len(r.results); i++ {
		r.results[i].media = append(r.results[i].media, followUp.media...)
		r.results[i].texts = append(r.results[i].texts, followUp.texts...)
	}
}

// first returns the value at the first of the paths that has one.
func first(value gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		if found := value.Get(path); found.Type != gjson.Null {
			return found
		}
	}
	return gjson.Result{}
}
