package transcript

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var placeholder = secret.PlaceholderPattern

// IsRedacted reports whether a text holds a placeholder for a secret.
func IsRedacted(text string) bool { return placeholder().MatchString(text) }

// Secret is a placeholder and the text that was found in its place.
type Secret struct{ Placeholder, Text string }

// Unredact reports whether redacting a live string or number could have given a recorded one, and with which secrets. Both are raw
// JSON.
func Unredact(recorded, live string) (secrets []Secret, ok bool) {
	if !strings.HasPrefix(recorded, `"`) || live == "" || strings.IndexByte("{[tfn", live[0]) >= 0 {
		return nil, false
	}
	recorded = wire.Unquote(recorded)
	if live[0] == '"' {
		live = wire.Unquote(live)
	}
	between := placeholder().Split(recorded, -1)
	live, ok = strings.CutPrefix(live, between[0])
	for i, name := range placeholder().FindAllString(recorded, -1) {
		after, end := between[i+1], -1
		if i+2 == len(between) && strings.HasSuffix(live, after) {
			end = len(live) - len(after)
		} else if i+2 < len(between) && live != "" {
			end = strings.Index(live[1:], after) + 1
		}
		if !ok || end < 1 {
			return nil, false
		}
		secrets, live = append(secrets, Secret{name, live[:end]}), live[end+len(after):]
	}
	return secrets, len(secrets) > 0
}
