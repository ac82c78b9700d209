package wrap

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
)

// earlierForm is how an entry was written before it was bridged. It is kept in WasFlag, for unwrap, as URLKEY:TYPE:HEADERKEY
// and then any of :transport=WORD, :transportType=WORD, :env and :quotes=DIGITS.
type earlierForm struct {
	urlKey     string
	transports map[string]string // by their keys
	headerKey  string            // if its headers became its environment
	hadEnv     bool              // it had an empty environment, which had to make way or be filled
	quotes     string            // see quotesOf; double quotes at the end are left out
}

func (f earlierForm) String() string {
	parts := []string{f.urlKey, f.transports["type"], f.headerKey}
	for _, key := range clientconfig.TransportKeys {
		if key != "type" && f.transports[key] != "" {
			parts = append(parts, key+"="+f.transports[key])
		}
	}
	if f.hadEnv {
		parts = append(parts, "env")
	}
	if f.quotes != "" {
		parts = append(parts, "quotes="+f.quotes)
	}
	return strings.TrimRight(strings.Join(parts, ":"), ":")
}

func parseEarlierForm(text string) (f earlierForm, valid bool) {
	parts := strings.Split(text+"::", ":")
	f = earlierForm{urlKey: parts[0], transports: map[string]string{"type": parts[1]}, headerKey: parts[2]}
	for _, part := range parts[3:] {
		switch key, word, _ := strings.Cut(part, "="); key {
		case "env":
			f.hadEnv = true
		case "quotes":
			f.quotes = word
		default:
			f.transports[key] = word
		}
	}
	for _, word := range f.transports {
		if word != "" && !clientconfig.NamesHTTP(word) {
			return f, false
		}
	}
	return f, slices.Contains(clientconfig.URLKeys, f.urlKey) && (f.headerKey == "" || slices.Contains(clientconfig.HeaderKeys, f.headerKey))
}
