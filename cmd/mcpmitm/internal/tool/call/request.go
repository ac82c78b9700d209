package call

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/textfile"
)

const toolsCall = "tools/call"

// Request is what the user wants to ask, before the server has said what types it takes.
type Request struct {
	Method string
	Tool   string // empty unless the user gives only the arguments of a tool

	params string // for a tool, those beside its name and arguments; may be empty
	given  string // JSON that the pairs change: a tool's arguments, or else the params; may be empty
	pairs  []pair
}

// NewRequest reads the words TOOL [JSON] [KEY=VALUE…]. With a method there is no TOOL, and with a recorded request, which may be
// nil, there need be none. stdin is read if a word asks for it.
func NewRequest(method string, words []string, recorded *Recorded, stdin io.Reader) (*Request, error) {
	r := &Request{Method: method}
	if recorded != nil {
		r.startFrom(recorded)
	}
	r.Method = cmp.Or(r.Method, toolsCall)
	takesTool := r.Method == toolsCall && (recorded == nil || r.Tool != "")
	if takesTool && len(words) > 0 && isName(words[0]) {
		r.Tool, words = words[0], words[1:]
	}
	switch {
	case strings.HasPrefix(r.Method, "notifications/"):
		return nil, flagerr.Errorf("method", "--method %s is a notification, which has no answer; name a request", r.Method)
	case method == "" && r.Method == toolsCall && r.Tool == "" && recorded == nil:
		return nil, errors.New("there is no tool: write mcpmitm call TOOL [KEY=VALUE…], and then the server")
	}
	in := &inputs{stdin: stdin}
	for i, word := range words {
		var err error
		if i == 0 && isJSON(word) {
			r.given, err = in.json(word)
		} else {
			err = r.addPair(word, in)
		}
		if err != nil {
			return nil, err
		}
	}
	if recorded != nil {
		if err := r.checkRedacted(); err != nil {
			return nil, err
		}
	}
	if len(r.pairs) > 0 && r.given != "" && r.given[0] != '{' {
		return nil, errors.New("KEY=VALUE can only change a JSON object")
	}
	return r, nil
}

func isName(word string) bool {
	return word != "" && word != "-" && !strings.ContainsAny(word[:1], "{[@") && !strings.Contains(word, "=")
}

// isJSON reports whether a word is meant as JSON, or as a file of it.
func isJSON(word string) bool {
	trimmed := strings.TrimSpace(word)
	isFile := word == "-" || strings.HasPrefix(word, "@") && !strings.Contains(word, "=")
	return isFile || strings.HasPrefix(trimmed, "{") || strings.HasPrefix(trimmed, "[") || gjson.Valid(word)
}

func (r *Request) addPair(word string, in *inputs) (err error) {
	key, value, found := strings.Cut(word, "=")
	key, raw := strings.CutSuffix(key, ":")
	if !found || key == "" {
		return fmt.Errorf("%q is not KEY=VALUE; quote a value that has spaces, and put -- before the server's command", word)
	}
	p := pair{key: key, value: value, raw: raw}
	switch {
	case raw && value != "":
		p.value, err = in.json(value)
	case strings.HasPrefix(value, "@@"):
		p.value = value[1:]
	case strings.HasPrefix(value, "@"):
		p.fromFile = true
		p.value, err = in.read(value[1:])
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	r.pairs = append(r.pairs, p)
	return nil
}

// inputs reads the files that words name.
type inputs struct{ stdin io.Reader }

// read returns the bytes of a file, or of stdin for "-".
func (in *inputs) read(path string) (string, error) {
	if path != "-" {
		content, err := os.ReadFile(path)
		if err != nil {
			return "", fmt.Errorf("%w; for a value that starts with @, write @@", err)
		}
		return string(content), nil
	}
	if in.stdin == nil {
		return "", errors.New("standard input can give only one value")
	}
	content, err := io.ReadAll(in.stdin)
	in.stdin = nil
	return string(content), err
}

// json returns the JSON in a word, or in the file that the word names.
func (in *inputs) json(word string) (string, error) {
	text, source := word, "it"
	if word == "-" || strings.HasPrefix(word, "@") {
		content, err := in.read(strings.TrimPrefix(word, "@"))
		if err != nil {
			return "", err
		}
		source = word
		text, err = decoded(content)
		if err != nil {
			return "", fmt.Errorf("cannot read %s: %w", word, err)
		}
	}
	raw, err := compact(text)
	if err != nil {
		return "", fmt.Errorf("JSON was expected, but %s is not valid: %w", source, err)
	}
	return raw, nil
}

func decoded(content string) (string, error) {
	reader, err := textfile.NewReader(strings.NewReader(content))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(reader)
	return string(text), err
}

// String names the request in a sentence.
func (r *Request) String() string { return strings.TrimSpace(r.Method + " " + r.Tool) }
