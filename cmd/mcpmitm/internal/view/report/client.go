package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// Host is the agent host that was the client.
type Host struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`

	// Of audit: whether the server works in it.
	Works Answer `json:"works,omitempty"`
	Why   string `json:"why,omitempty"`
}

func (h *Host) String() string { return strings.TrimSpace(h.Name + " " + h.Version) }

// Clients is the part of run: one client, or several in a merged report.
type Clients []Client

// Client is how a real client ended, and what its scripted model saw.
type Client struct {
	Name    string   `json:"name"` // its command with the secrets masked, or a host with its version
	Status  int      `json:"status"`
	Signal  string   `json:"signal,omitempty"`
	Stopped string   `json:"stopped,omitempty"` // why it did not end by itself
	Seconds float64  `json:"seconds"`
	Said    []string `json:"said,omitempty"` // its last lines, if it failed
	// Cause is the one of those lines that best says what went wrong.
	Cause      string      `json:"cause,omitempty"`
	Untested   string      `json:"untested,omitempty"` // why its run tested next to nothing
	ModelCalls []ModelCall `json:"model_calls,omitempty"`
}

// ModelCall is a call that the scripted model asked for. Its texts are clipped; the recording has them whole.
type ModelCall struct {
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
	Seq       int64  `json:"seq"`
	Requests  int    `json:"requests"` // how many the agent made for it
	Outcome   string `json:"outcome"`  // how the last of those ended for the agent, or NotSent
	// Told is nil if the model never heard of the call again.
	Told        *string  `json:"told,omitempty"`
	ToldMedia   []string `json:"told_media,omitempty"`
	ToldAsError bool     `json:"told_as_error,omitempty"`
}

// NotSent is the outcome of a model's call for which the agent made no request.
const NotSent = "not sent"

// Failed reports whether the client did anything but end by itself with status 0.
func (c *Client) Failed() bool { return c.Status != 0 || c.Stopped != "" }

// Ending returns words such as "exited with status 1 after 2.3s: Error: no such tool".
func (c *Client) Ending() string {
	ending := fmt.Sprint("exited with status ", c.Status)
	switch {
	case c.Stopped != "":
		ending = c.Stopped
	case c.Signal != "":
		ending = "died by " + c.Signal
	}
	ending += " after " + human.Seconds(fromSeconds(c.Seconds))
	return strings.TrimSuffix(ending+": "+c.Cause, ": ")
}

func (clients Clients) sections() []Section {
	ends := Section{Title: "Client"}
	calls := Section{Title: "The model's calls", Table: Table{
		Columns: []string{"call", "its request", "the model was told"},
		Tones:   map[string]Status{NotSent: Warned},
	}}
	for _, c := range clients {
		ended := Case{Name: c.Name, Status: Passed, Message: c.Ending(), Duration: fromSeconds(c.Seconds)}
		if c.Failed() {
			ended.Status = Failed
			ended.Rule = Rule{ID: "run.client-failed", Text: "The client did not end by itself with status 0."}
		} else if c.Untested != "" {
			ended.Status = Skipped
		}
		ends.Cases = append(ends.Cases, ended)
		for _, call := range c.ModelCalls {
			calls.Table.Rows = append(calls.Table.Rows, call.row())
		}
	}
	if len(calls.Table.Rows) == 0 {
		return []Section{ends}
	}
	return []Section{ends, calls}
}

func (m *ModelCall) row() []string {
	outcome := m.Outcome
	if m.Requests > 1 {
		outcome += fmt.Sprintf(" (the last of %d)", m.Requests)
	}
	return []string{human.Clip(m.Tool+" "+m.Arguments, 44), outcome, m.toldInBrief()}
}

func (m *ModelCall) toldInBrief() string {
	if m.Told == nil {
		return "(nothing)"
	}
	var parts []string
	if m.ToldAsError {
		parts = append(parts, "(as an error)")
	}
	if text := strings.Join(strings.Fields(*m.Told), " "); text != "" {
		parts = append(parts, human.Clip(text, 70))
	}
	for _, media := range m.ToldMedia {
		parts = append(parts, "("+media+")")
	}
	return cmp.Or(strings.Join(parts, " "), "(an empty result)")
}
