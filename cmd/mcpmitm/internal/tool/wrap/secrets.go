package wrap

import (
	"net/http"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// learnSecrets adds to a set those of every server, since a diff may show the line of one that is not changed.
func (c *config) learnSecrets(secrets *secret.Set, program string) {
	for _, e := range c.entries {
		for _, m := range e.members {
			learnFromSetting(secrets, m)
		}
		if w := asWrapped(e, program); w != nil {
			for _, spec := range w.faults {
				secrets.AddFault(spec)
			}
		}
	}
}

func learnFromSetting(secrets *secret.Set, m *member) {
	var words []string
	for _, item := range m.items {
		words = append(words, item.text)
	}
	secrets.AddTarget(wire.Target{Command: words, URL: m.text})
	for _, f := range m.fields {
		switch {
		case strings.Contains(f.text, "${"): // the client fills in the secret, and the reference is none
		case f.key == headerVariable:
			for line := range strings.SplitSeq(f.text, "\n") {
				name, text, _ := strings.Cut(line, ":")
				secrets.AddHeaders(http.Header{name: {strings.TrimSpace(text)}})
			}
		case strings.HasSuffix(strings.ToLower(m.key), "headers"):
			secrets.AddHeaders(http.Header{f.key: {f.text}})
		default:
			secrets.AddEnvironment([]string{f.key + "=" + f.text})
		}
	}
}
