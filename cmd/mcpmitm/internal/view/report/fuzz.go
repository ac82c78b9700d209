package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// Tools is what fuzz sent, by tool and by type of message.
type Tools []Tool

// Tool counts the inputs for one tool or one type of message, and how they ended.
type Tool struct {
	Name     string  `json:"name"`
	Method   bool    `json:"method,omitempty"` // Name is a method of the protocol
	Calls    int     `json:"calls"`
	OK       int     `json:"ok"`
	Refused  int     `json:"refused"`
	NoAnswer int     `json:"no_answer"` // and none was due
	Crashed  int     `json:"crashed"`
	Hung     int     `json:"hung"`
	Blocked  int     `json:"blocked"` // not sent, and not among Calls
	Seconds  float64 `json:"seconds"`
	Rate     float64 `json:"calls_per_second"`
	Status   Status  `json:"status"`
}

// section counts among its cases the tools that were left out for safety, if that is known.
func (tools Tools) section(safety *Safety) Section {
	s := Section{Title: "Calls", Brief: true}
	s.Table.Columns = []string{"tool or method", "calls", "ok", "refused", "no answer due", "crashed", "hung", "blocked", "calls/s"}
	for _, t := range tools {
		row := []string{t.Name}
		for _, n := range []int{t.Calls, t.OK, t.Refused, t.NoAnswer, t.Crashed, t.Hung, t.Blocked, int(t.Rate + 0.5)} {
			row = append(row, fmt.Sprint(n))
		}
		s.Table.Rows = append(s.Table.Rows, row)
		// A failure is among the findings, which have their own cases.
		if t.Status == Passed || t.Status == Skipped {
			s.Cases = append(s.Cases, Case{
				Name: t.Name, Status: t.Status, Message: human.Count(t.Calls, "call"), Duration: fromSeconds(t.Seconds),
			})
		}
	}
	if safety != nil {
		for _, name := range safety.Skipped {
			s.Cases = append(s.Cases, Case{Name: name, Status: Skipped, Message: "not marked read-only"})
		}
	}
	return s
}

// Safety is what fuzz did to keep the machine from harm.
type Safety struct {
	Skipped  []string       `json:"skipped_tools"`
	Blocked  []Blocked      `json:"blocked"`
	Scratch  string         `json:"scratch"`
	StandIns bool           `json:"stand_ins"`
	Launched map[string]int `json:"launched,omitempty"` // how often each stand-in ran
	Sandbox  bool           `json:"sandbox"`
	Ports    []string       `json:"ports,omitempty"`
}

// Blocked is calls that were not sent, for one reason.
type Blocked struct {
	Tool   string `json:"tool"`
	Reason string `json:"reason"`
	Count  int    `json:"count"`
}

// Lines returns a sentence for each thing that was done.
func (s *Safety) Lines() []string {
	var text []string
	say := func(format string, args ...any) { text = append(text, fmt.Sprintf(format, args...)) }
	if len(s.Skipped) > 0 {
		say("Skipped, as not marked read-only: %s. Name one with --tool, or give --all-tools.", strings.Join(s.Skipped, ", "))
	}
	for _, b := range s.Blocked {
		say("Blocked and not sent: %s of %s, for %s.", human.Count(b.Count, "call"), b.Tool, b.Reason)
	}
	say("Generated paths lie in %s.", s.Scratch)
	if s.StandIns {
		say("Browsers and launchers on PATH were stand-ins.")
	} else {
		say("The server was not started here, so it had no stand-ins and an injected command would not be noticed.")
	}
	for _, program := range slices.Sorted(maps.Keys(s.Launched)) {
		say("The server started %s %s; a stand-in ran instead.", program, human.Count(s.Launched[program], "time"))
	}
	switch {
	case s.Sandbox && len(s.Ports) > 0:
		say("Landlock confined the server: writes only in that folder, TCP only on port %s.", strings.Join(s.Ports, ", "))
	case s.Sandbox:
		say("Landlock confined the server: writes only in that folder, and no TCP.")
	case s.StandIns:
		say("The server was not confined; --sandbox does that.")
	}
	return text
}
