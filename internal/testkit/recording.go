package testkit

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Recording writes one from lines: "> JSON" from the client, "< JSON" from the server, or the members of an event. A message
// may have "+DURATION" and members of its event before it. The session is s1 unless it is given.
func Recording(lines string) string {
	out, now := []byte(`{"format":"mcpmitm/1"}`+"\n"), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		members := strings.TrimSpace(line)
		if parts := messageLine.FindStringSubmatch(members); parts != nil {
			gap, _ := time.ParseDuration(parts[2])
			now = now.Add(gap)
			members = fmt.Sprintf(`"type":"message","from":%q,%s"message":%s`, map[string]string{">": "client", "<": "server"}[parts[1]], parts[3], parts[4])
		}
		if !strings.Contains(members, `"session"`) {
			members += `,"session":"s1"`
		}
		out = fmt.Appendf(out, `{"time":%q,%s}`+"\n", now.Format(time.RFC3339Nano), members)
	}
	return string(out)
}

var messageLine = regexp.MustCompile(`^([<>]) (?:\+(\S+) )?((?:".*?, )?)([{\[].*)$`)
