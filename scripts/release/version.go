package main

import (
	"fmt"
	"regexp"
	"strings"
)

// version is a release's name, and how npm (SemVer) and Python (PEP 440) must spell it.
type version struct{ name, npm, wheel string }

var (
	safeName = regexp.MustCompile(`^[A-Za-z0-9.+_-]+$`)
	numbered = regexp.MustCompile(`^v?((?:(?:0|[1-9]\d*)\.){2}(?:0|[1-9]\d*))(\D.*)?$`)
	preview  = regexp.MustCompile(`^-(alpha|beta|rc)\.?(0|[1-9]\d*)$`)
)

// parseVersion takes a name that is no release's number, such as a commit, for a development version.
func parseVersion(name string) (version, error) {
	if !safeName.MatchString(name) {
		return version{}, fmt.Errorf("VERSION %q may hold only letters, digits and . + _ -", name)
	}
	number, rest := "0.0.0", name
	if parts := numbered.FindStringSubmatch(name); parts != nil {
		number, rest = parts[1], parts[2]
	}
	if rest == "" {
		return version{name, number, number}, nil
	}
	if parts := preview.FindStringSubmatch(rest); parts != nil {
		stage := map[string]string{"alpha": "a", "beta": "b", "rc": "rc"}[parts[1]]
		return version{name, number + rest, number + stage + parts[2]}, nil
	}
	// Both spellings would misread a commit that is all digits, so the label starts with a letter.
	label := "g" + strings.ToLower(strings.NewReplacer(".", "", "+", "", "_", "", "-", "").Replace(rest))
	return version{name, number + "-dev." + label, number + ".dev0+" + label}, nil
}
