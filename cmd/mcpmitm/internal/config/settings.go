package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
)

// Settings is what a file gave a command beside its flags.
type Settings struct {
	Path        string
	Command     []string // of the chosen target
	Env         []string // to add to that command's environment
	Dir         string
	Credentials []Credential

	sources []source
}

// Credential is the headers with which the tools that match a glob are called.
type Credential struct {
	Tools  string
	Header http.Header
}

// source is where a flag, or a target's command or dir, got one value.
type source struct {
	flag, value string
	line        int
}

// Gave reports whether a flag's value is from the file.
func (s *Settings) Gave(flag string) bool {
	return slices.ContainsFunc(s.sources, func(from source) bool { return from.flag == flag })
}

// Explain puts the file and line before an error about a flag that the file has set. It returns any other error as it is.
func (s *Settings) Explain(err error) error {
	bad, ok := errors.AsType[*flagerr.Error](err)
	if !ok {
		return err
	}
	line := s.lineOf(bad.Flag, bad.Value)
	if line == 0 {
		return err
	}
	return fmt.Errorf("%s:%d: %w", s.Path, line, err)
}

// lineOf returns the line that gave a flag a value, or 0. For an empty value, that is the flag's first line.
func (s *Settings) lineOf(flag, value string) int {
	partOf := 0
	for _, from := range s.sources {
		switch {
		case from.flag != flag:
		case from.value == value:
			return from.line
		case strings.Contains(from.value, value): // one text may hold several values, as in "parallel,leak"
			partOf = cmp.Or(partOf, from.line)
		}
	}
	return partOf
}
