package secret

import (
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// An editor returns the raw JSON to put in place of a key, a string or a number. The path has keys and array indexes.
type editor func(path []string, raw string, isKey bool) string

// rewrite passes every key, string and number of valid JSON through edit, in one pass, and keeps all other bytes. Unlike
// an edit by path, it reaches each of several members with the same key.
func rewrite(text string, edit editor) string {
	var out strings.Builder
	var path []string
	var indexes []int // for each open container, the current index, or -1 in an object
	done, isKey := 0, false
	for i := 0; i < len(text); {
		end, top := i+1, len(path)-1
		switch c := text[i]; {
		case c == '{':
			path = append(path, "")
			indexes = append(indexes, -1)
			isKey = true
		case c == '[':
			path = append(path, "0")
			indexes = append(indexes, 0)
		case c == '}' || c == ']':
			path, indexes = path[:top], indexes[:top]
			isKey = false
		case c == ',':
			isKey = indexes[top] < 0
			if !isKey {
				indexes[top]++
				path[top] = strconv.Itoa(indexes[top])
			}
		case c == '"' || c == '-' || c >= '0' && c <= '9':
			end = scalarEnd(text, i)
			if isKey {
				path[top] = wire.Unquote(text[i:end])
			}
			if edited := edit(path, text[i:end], isKey); edited != text[i:end] {
				out.WriteString(text[done:i])
				out.WriteString(edited)
				done = end
			}
			isKey = false
		}
		i = end
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

func scalarEnd(text string, start int) int {
	if text[start] != '"' {
		return len(text) - len(strings.TrimLeft(text[start:], "0123456789+-.eE"))
	}
	i := start + 1
	for ; text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i + 1
}
