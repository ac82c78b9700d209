package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// Servers is the part of doctor, in the order of their files.
type Servers []Server

// Server is how one entry of a client's configuration fared.
type Server struct {
	Client    string   `json:"client,omitempty"`
	File      string   `json:"file"`
	Name      string   `json:"name,omitempty"` // empty if it stands for a file that cannot be read
	Status    Status   `json:"status"`
	Check     string   `json:"check,omitempty"` // the id of the check that tells what went wrong, if one does
	Message   string   `json:"message"`
	Said      string   `json:"said,omitempty"`
	Hint      string   `json:"hint,omitempty"`
	Notes     []string `json:"notes,omitempty"`
	Recording string   `json:"recording,omitempty"`
}

// Title names the server, or else its file.
func (s *Server) Title() string { return cmp.Or(s.Name, "the file") }

// sections returns one for each file.
func (servers Servers) sections() []Section {
	var sections []Section
	for i, s := range servers {
		if i == 0 || servers[i-1].File != s.File {
			title := s.File
			if s.Client != "" {
				title = s.Client + ": " + s.File
			}
			sections = append(sections, Section{Title: title, inVerdict: true})
		}
		last := &sections[len(sections)-1]
		last.Cases = append(last.Cases, s.asCase())
	}
	return sections
}

func (s *Server) asCase() Case {
	var lines []string
	if s.Said != "" {
		lines = append(lines, "it said: "+s.Said)
	}
	if s.Hint != "" {
		lines = append(lines, "try: "+s.Hint)
	}
	lines = append(lines, s.Notes...)
	c := Case{Name: s.Title(), Status: s.Status, Message: s.Message, Recording: s.Recording}
	if c.failed() {
		c.Rule = Rule{ID: "doctor." + string(s.Status), Text: "A server in a client's configuration starts, and lists its tools."}
	}
	if c.failed() && s.Recording != "" {
		lines = append(lines, "more: "+human.ShellPaste("mcpmitm", "show", s.Recording))
	}
	c.Detail = strings.Join(lines, "\n")
	return c
}

func (servers Servers) allSkipped() bool {
	return len(servers) > 0 && !slices.ContainsFunc(servers, func(s Server) bool { return s.Status != Skipped })
}

func (servers Servers) summary() string {
	var all Section
	for _, s := range servers {
		all.Cases = append(all.Cases, Case{Status: s.Status})
	}
	if servers.allSkipped() {
		return fmt.Sprintf("servers: %d skipped, and none tested", len(servers))
	}
	return "servers: " + cmp.Or(all.counts(), fmt.Sprintf("%d of %[1]d passed", len(servers)))
}
