package fuzz

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
)

// harm returns why a value must not be sent, or "".
func (f *Fuzzer) harm(s *subject, value any) string {
	name, _ := generate.Path{"name"}.Get(value).(string)
	if s.Method && s.Name == "tools/call" && slices.Contains(f.forbidden, name) {
		return "a tool that is not to be called"
	}
	return generate.Harm(value, f.Scratch)
}

// passes applies the safety filter, and counts what it blocks.
func (f *Fuzzer) passes(s *subject, value any) bool {
	why := f.harm(s, value)
	if why == "" {
		return true
	}
	s.Blocked++
	listed := 0
	for i := range f.safety.Blocked {
		if b := &f.safety.Blocked[i]; b.Tool == s.Name {
			listed++
			if b.Reason == why {
				b.Count++
				return false
			}
		}
	}
	if listed < 10 {
		f.safety.Blocked = append(f.safety.Blocked, report.Blocked{Tool: s.Name, Reason: why, Count: 1})
	}
	return false
}
