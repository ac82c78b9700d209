package diagram

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const maxChoices = 1000

// Summary counts a recording's events, and lists what they can be filtered by.
type Summary struct {
	Messages int      `json:"messages"`
	Firings  int      `json:"firings"`
	HTTP     bool     `json:"http"`
	Model    bool     `json:"model"` // there is one, so it has a lane
	Sessions []string `json:"sessions,omitempty"`
	Methods  []string `json:"methods,omitempty"`
	Tools    []string `json:"tools,omitempty"`
}

// Summary returns the summary of the events so far.
func (d *Diagram) Summary() Summary {
	s := d.summary
	s.Sessions = slices.Clone(s.Sessions)
	s.Methods = slices.Clone(s.Methods)
	s.Tools = slices.Clone(s.Tools)
	return s
}

func (s *Summary) count(e *entry, event *wire.Event) {
	s.Firings += len(event.Firings())
	s.HTTP = s.HTTP || e.exchange != nil
	s.Model = s.Model || isModel(e.Type)
	if e.Type != wire.EventMessage {
		return
	}
	s.Messages++
	addChoice(&s.Sessions, e.session.name)
	addChoice(&s.Methods, e.thread.method)
	addChoice(&s.Methods, e.Method)
	addChoice(&s.Tools, e.thread.tool)
}

func addChoice(sorted *[]string, name string) {
	i, found := slices.BinarySearch(*sorted, name)
	if !found && name != "" && len(name) <= maxText && len(*sorted) < maxChoices {
		*sorted = slices.Insert(*sorted, i, clone(name))
	}
}
