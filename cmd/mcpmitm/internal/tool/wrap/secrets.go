package wrap

import (
	"net/http"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// learnSecrets adds to a set those of every server, since a diff may show the line of one that is not changed.
func (c *config) learnSecrets(secrets *secret.Set, program string) {
	for _, e := range c.Entries {
		for _, m := range e.Members {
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
	for _, item := range m.Items {
		words = append(words, item.Text)
	}
	secrets.AddTarget(wire.Target{Command: words, URL: m.Text})
	for _, f := range m.Fields {
		switch {
		case strings.Contains(f.Text, "${") || strings.Contains(f.Text, "{env:"): // the client fills in the secret, and the reference is none
		case f.Key == headerVariable:
			for line := range strings.SplitSeq(f.Text, "\n") {
				name, text, _ := strings.Cut(line, ":")
				secrets.AddHeaders(http.Header{name: {strings.TrimSpace(text)}})
			}
		case strings.HasSuffix(strings.ToLower(m.Key), "headers"):
			secrets.AddHeaders(http.Header{f.Key: {f.Text}})
		default:
			secrets.AddEnvironment([]string{f.Key + "=" + f.Text})
		}
	}
}
