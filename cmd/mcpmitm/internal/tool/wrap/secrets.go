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

// shown returns the text to make a diff of: with plain line ends, and without the secrets that only their flags give away.
func (c *config) shown() []byte {
	var edits []edit
	for _, e := range c.Entries {
		for _, m := range e.Members {
			for i, masked := range secret.MaskCommand(wordsOf(m)) {
				if item := m.Items[i]; masked != item.Text && c.Raw(item.Span) == item.Text { // MaskLists needs quotation marks
					edits = append(edits, edit{item.Span, masked})
				}
			}
		}
	}
	text, _ := c.splice(edits) // items do not overlap
	return []byte(secret.MaskLists(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)))
}

func wordsOf(m *member) []string {
	var words []string
	for _, item := range m.Items {
		words = append(words, item.Text)
	}
	return words
}

func learnFromSetting(secrets *secret.Set, m *member) {
	secrets.AddTarget(wire.Target{Command: wordsOf(m), URL: m.Text})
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
