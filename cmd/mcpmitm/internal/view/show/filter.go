package show

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/glob"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Filter chooses entries. Each field that is set narrows the choice, except that Faults and Findings together take both.
type Filter struct {
	Session, Method, Tool string // globs
	Search                string // text in a message, a header or a line of stderr, in any letter case
	Faults, Findings      bool
}

// Match reports whether the filter chooses e.
func (f Filter) Match(e Entry) bool {
	marked := f.Faults && (len(e.Faults) > 0 || e.Type == wire.EventDelivery || e.Type == wire.EventFaults) ||
		f.Findings && (len(e.Findings) > 0 || e.Type == wire.EventFinding)
	if (f.Faults || f.Findings) && !marked || !fits(f.Session, e.Session) {
		return false
	}
	if f.Method != "" || f.Tool != "" {
		found := f.fitsSubject(e.Subject())
		for i, step := range e.steps {
			if step.Call != nil && step.Role != sessions.RoleNews {
				found = found || f.fitsSubject(step.Call.Method, step.Call.Tool)
			}
			if i < len(e.Message.Items) {
				found = found || f.fitsSubject(e.Message.Items[i].Method, e.Message.Items[i].Tool())
			}
		}
		if !found {
			return false
		}
	}
	return f.Search == "" || e.contains(strings.ToLower(f.Search))
}

func (f Filter) fitsSubject(method, tool string) bool {
	return fits(f.Method, method) && fits(f.Tool, tool)
}

func fits(pattern, text string) bool { return pattern == "" || text != "" && glob.Match(pattern, text) }

func (e Entry) contains(lower string) bool {
	texts := []string{e.Title(), e.Text, e.Message.Raw}
	if strings.Contains(e.Message.Raw, `\`) {
		texts = append(texts, gist(&e.Message))
	}
	for name, values := range e.Header {
		texts = append(texts, name+": "+strings.Join(values, ", "))
	}
	for _, f := range e.Findings {
		texts = append(texts, f.ID, f.Message)
	}
	for _, text := range texts {
		if strings.Contains(strings.ToLower(text), lower) {
			return true
		}
	}
	return false
}
