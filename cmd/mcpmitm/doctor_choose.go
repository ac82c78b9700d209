package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/doctor"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
)

// candidate is an entry to try, or a file that cannot be read. One that has a status already is not started.
type candidate struct {
	report.Server
	file      *clientFile
	entry     *clientconfig.Entry
	inProject bool // it was found in the current folder, so anyone may have written it
	tried     bool
}

// survey is what the clients' files hold.
type survey struct {
	candidates []*candidate
	names      []string     // of all entries, chosen or not
	empty      []string     // the files without a server
	unsearched []*candidate // the files that cannot be read, if the named servers were found elsewhere
}

// surveyFiles reads the files that the arguments name, or else all that can be found, and chooses their entries. If client
// is nil, each file is read as its own client would read it.
func surveyFiles(args []string, client *clientconfig.Client) (*survey, error) {
	folders := clientFolders()
	choice := doctor.Choice{Folder: folders.Project}
	var locations []clientconfig.Location
	for _, word := range args {
		if !namesAFile(word) {
			choice.Names = append(choice.Names, word)
			continue
		}
		if info, err := os.Stat(word); err != nil || info.IsDir() {
			_, err = readClientFile(word) // for its wording; a pipe could not be read twice
			return nil, err
		}
		locations = append(locations, clientconfig.Location{Path: word})
	}
	searching := locations == nil
	if searching {
		locations = clientconfig.Find(folders)
	}
	s := &survey{}
	for _, l := range locations {
		s.add(l, choice, client)
	}
	slices.Sort(s.names)
	s.names = slices.Compact(s.names)
	if searching && len(choice.Names) > 0 && choice.Unknown(s.names) == "" {
		s.setAsideUnreadable()
	}
	return s, s.check(choice)
}

// setAsideUnreadable keeps a file that nobody asked about from failing the run.
func (s *survey) setAsideUnreadable() {
	all := s.candidates
	s.candidates = nil
	for _, c := range all {
		if c.entry == nil {
			s.unsearched = append(s.unsearched, c)
		} else {
			s.candidates = append(s.candidates, c)
		}
	}
}

func namesAFile(word string) bool {
	if slices.Contains([]string{".json", ".jsonc", ".toml", ".yaml", ".yml"}, filepath.Ext(word)) {
		return true
	}
	_, err := os.Stat(word)
	return err == nil && filepath.Base(word) != word // a server's name may have a slash too
}

func (s *survey) add(l clientconfig.Location, choice doctor.Choice, client *clientconfig.Client) {
	file, err := readUnwrapped(l.Path)
	if err != nil {
		message := err.Error()
		if rest, ok := strings.CutPrefix(message, l.Path+" "); ok {
			message = "it " + rest // the report's heading has the path
		}
		s.candidates = append(s.candidates, &candidate{Server: report.Server{Client: l.Client, File: l.Path, Status: report.Failed, Message: message}})
		return
	}
	if len(file.Entries) == 0 {
		s.empty = append(s.empty, l.Path)
	}
	for _, e := range file.Entries {
		s.names = append(s.names, e.Name)
		if choice.Has(e) {
			s.candidates = append(s.candidates, newCandidate(l, file, e, choice, client))
		}
	}
}

// newCandidate gives a status to an entry that need not be started.
func newCandidate(l clientconfig.Location, file *clientFile, e *clientconfig.Entry, choice doctor.Choice, client *clientconfig.Client) *candidate {
	c := &candidate{file: file, entry: e, inProject: l.InProject}
	c.Server = report.Server{Client: l.Client, File: l.Path, Name: file.wrapping(e).Title()}
	off, by := file.Off(e, client, clientFolders())
	switch {
	case l.HiddenBy != "":
		c.Status, c.Message = report.Warned, "the client does not read this file, but "+l.HiddenBy
		c.Hint = "move the entry there"
	case off && len(choice.Names) == 0:
		c.Status, c.Message = report.Skipped, "it is turned off"+by
		c.Hint = "to start it even so, run " + c.command()
	}
	return c
}

// command returns the command that tries this entry.
func (c *candidate) command() string {
	if strings.HasPrefix(c.entry.Name, "-") || namesAFile(c.entry.Name) { // the name would be taken for a flag or another file
		return human.ShellPaste("mcpmitm", "doctor", c.File)
	}
	return human.ShellPaste("mcpmitm", "doctor", c.File, c.entry.Name)
}

// check returns an error if there is nothing to report on, or if no entry has one of the chosen names.
func (s *survey) check(choice doctor.Choice) error {
	unknown := choice.Unknown(s.names)
	guess := human.DidYouMean(unknown, s.names)
	unreadable := slices.IndexFunc(s.candidates, func(c *candidate) bool { return c.entry == nil })
	switch {
	case unknown != "" && unreadable >= 0:
		s.candidates[unreadable].Notes = []string{fmt.Sprintf("no other file has a server named %q%s", unknown, guess)}
		return nil
	case unknown != "" && len(s.names) > 0:
		return fmt.Errorf("no server is named %q, only: %s%s", unknown, human.ShellJoin(s.names...), guess)
	case len(s.candidates) > 0:
		return nil
	case len(s.names) > 0:
		return fmt.Errorf("these servers belong to other projects; name one, or run this in its folder: %s", human.ShellJoin(s.names...))
	case len(s.empty) > 0:
		return clientconfig.NoServers(s.empty...)
	}
	return errors.New("no client's configuration was found, in your home folder or in this one; " +
		"run this in your project's folder, or name the file: mcpmitm doctor FILE")
}

// holdBackProject skips the entries that were found in the current folder, unless a person at a terminal trusts them.
// To name a server is not enough: a cloned project can give its own server the name of one of the user's.
func (s *survey) holdBackProject(a *app) {
	held := slices.DeleteFunc(slices.Clone(s.candidates), func(c *candidate) bool { return !c.inProject || c.Status != "" })
	if len(held) == 0 || isTerminal(os.Stdin) && isTerminal(os.Stderr) && userTrusts(a, held) {
		return
	}
	for _, c := range held {
		c.Status, c.Message = report.Skipped, "it was not started, because a project's file can run any command"
		c.Hint = "if you trust the project, run " + c.command()
	}
}

func userTrusts(a *app, held []*candidate) bool {
	fmt.Fprintln(a.stderr, "This folder has servers of its own, which can run any command:")
	for _, c := range held {
		fmt.Fprintln(a.stderr, human.Printable(fmt.Sprintf("  %s, in %s", human.Clip(c.Name, 60), c.File)))
	}
	fmt.Fprint(a.stderr, "Do you trust this folder, and want them started? [y/N] ")
	a.stderr.Flush()
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // the end of the input is a no
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
