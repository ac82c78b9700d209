// Package again writes the command line that shows a finding again: the one that the user ran, with some flags changed.
// The line is for the user's shell, and never holds a credential.
package again

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// Command is a run of mcpmitm. Its methods return changed copies.
type Command struct {
	Name  string   // such as "fuzz"
	Words []string // those before the flags, such as a tool and its arguments
	Flags []Flag
	Args  []string // the words after "--", with their secrets masked
}

// Flag is one use of a flag.
type Flag struct {
	Name, Value string
	Implied     string // the value that the flag has if it is given none; any other is then written --name=value
	Variable    string // the environment variable to take the value from, for a credential
}

// With returns the command with a flag put first, in place of any of that name.
func (c Command) With(name, value string) Command {
	c = c.Without(name)
	c.Flags = slices.Insert(c.Flags, 0, Flag{Name: name, Value: value})
	return c
}

// Without returns the command without some flags.
func (c Command) Without(names ...string) Command {
	c.Flags = slices.DeleteFunc(slices.Clone(c.Flags), func(f Flag) bool { return slices.Contains(names, f.Name) })
	return c
}

// String returns the command line.
func (c Command) String() string {
	words := []string{"mcpmitm", c.Name}
	if len(c.Words) > 0 {
		words = append(words, human.ShellPaste(c.Words...))
	}
	for _, f := range c.Flags {
		words = append(words, f.String())
	}
	if len(c.Args) > 0 {
		words = append(words, human.ShellPaste("--"), human.ShellPaste(c.Args...))
	}
	return strings.Join(words, " ")
}

// String returns the flag as it is typed.
func (f Flag) String() string {
	switch {
	case f.Variable != "":
		return "--" + f.Name + " " + human.ShellVariable(f.Variable)
	case f.Implied != "" && f.Value == f.Implied:
		return "--" + f.Name
	case f.Implied != "":
		return human.ShellPaste("--" + f.Name + "=" + f.Value)
	}
	return human.ShellPaste("--"+f.Name, f.Value)
}
