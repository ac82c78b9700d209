// Package content reads a result as the things that it holds: texts, images, links and so on. Its rule: whatever it does not
// understand becomes a block of JSON, so that nothing is left out.
package content

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

// Kind says what a block is.
type Kind string

// The kinds of block.
const (
	Text       Kind = "text"
	Image      Kind = "image"
	Audio      Kind = "audio"
	Blob       Kind = "blob"
	Link       Kind = "link"
	Structured Kind = "structured" // a tool's structuredContent
	Unknown    Kind = "unknown"
)

// Block is one thing in a result.
type Block struct {
	Kind      Kind   `json:"kind"`
	Role      string `json:"role,omitempty"` // of a prompt's message
	URI       string `json:"uri,omitempty"`
	Name      string `json:"name,omitempty"`
	MIMEType  string `json:"mimeType,omitempty"`
	Value     string `json:"value"`               // a text, the base64 of a file, or else JSON
	Extension string `json:"extension,omitempty"` // under which a file may be saved
}

// extensions is a closed list, so that a server cannot have a file saved as a program or a script.
var extensions = map[string]string{
	"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp", "image/svg+xml": ".svg",
	"audio/wav": ".wav", "audio/x-wav": ".wav", "audio/mpeg": ".mp3", "audio/ogg": ".ogg", "audio/flac": ".flac",
	"video/mp4": ".mp4", "application/pdf": ".pdf", "application/zip": ".zip", "application/gzip": ".gz",
	"application/json": ".json", "text/plain": ".txt", "text/csv": ".csv", "text/markdown": ".md",
}

// Of returns a tool's content, a resource's contents or a prompt's messages. For any other result it returns false.
func Of(result string) (blocks []Block, known bool) {
	parsed := gjson.Parse(result)
	content, structured := parsed.Get("content"), parsed.Get("structuredContent")
	switch {
	case content.IsArray() || structured.Exists():
		for _, block := range content.Array() {
			blocks = append(blocks, blockOf(block))
		}
		if structured.Exists() {
			blocks = append(blocks, Block{Kind: Structured, Value: structured.Raw})
		}
	case parsed.Get("contents").IsArray():
		for _, resource := range parsed.Get("contents").Array() {
			blocks = append(blocks, resourceOf(resource))
		}
	case parsed.Get("messages").IsArray():
		for _, message := range parsed.Get("messages").Array() {
			block := blockOf(message.Get("content"))
			block.Role = message.Get("role").String()
			blocks = append(blocks, block)
		}
	default:
		return nil, false
	}
	return blocks, true
}

func blockOf(block gjson.Result) Block {
	switch kind := block.Get("type").Str; {
	case kind == "text" && block.Get("text").Type == gjson.String:
		return Block{Kind: Text, Value: block.Get("text").Str}
	case kind == "image", kind == "audio":
		return fileOf(Kind(kind), block, block.Get("data").Str)
	case kind == "resource" && block.Get("resource").Exists():
		return resourceOf(block.Get("resource"))
	case kind == "resource_link":
		return described(Link, block, "")
	}
	return Block{Kind: Unknown, Value: block.Raw}
}

func resourceOf(resource gjson.Result) Block {
	if blob := resource.Get("blob"); blob.Exists() {
		return fileOf(Blob, resource, blob.Str)
	}
	if text := resource.Get("text"); text.Type == gjson.String {
		return described(Text, resource, text.Str)
	}
	return Block{Kind: Unknown, Value: resource.Raw}
}

func fileOf(kind Kind, about gjson.Result, encoded string) Block {
	file := described(kind, about, encoded)
	bare, _, _ := strings.Cut(strings.ToLower(file.MIMEType), ";")
	file.Extension = cmp.Or(extensions[bare], ".bin")
	return file
}

func described(kind Kind, about gjson.Result, value string) Block {
	return Block{Kind: kind, URI: about.Get("uri").Str, Name: about.Get("name").Str, MIMEType: about.Get("mimeType").Str, Value: value}
}
