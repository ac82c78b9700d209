// Package doctor says whether a server in a client's configuration works, and if not, why. It chooses the entries and
// words the outcome; the causes are those of the checks.
package doctor

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Attempt is what came of starting a server and asking for its tools.
type Attempt struct {
	Launch    *clientconfig.Launch
	Err       error // why there is no list
	Tools     int
	Accounts  []wire.Account // the worst first
	Findings  []wire.Finding
	Recording string
	OnSSE     bool // the server spoke HTTP+SSE
	Wrapped   bool // the client reaches the server through mcpmitm
}

// Observe is given each event of the attempt.
func (a *Attempt) Observe(e *wire.Event) {
	if e.Type == wire.EventSSE && e.Name == "endpoint" {
		a.OnSSE = true
	}
}

// MayBeTooNew reports whether the server turned the handshake down, as one does that has only revisions without it.
func (a *Attempt) MayBeTooNew() bool {
	refusals := []string{"connect.revision", "connect.refused", "connect.wrong-url", "connect.wrong-transport"}
	return a.Err != nil && slices.ContainsFunc(a.Findings, func(f wire.Finding) bool { return slices.Contains(refusals, f.ID) })
}

// JudgeUnusable fills in why a server could not be tried.
func JudgeUnusable(s *report.Server, err error) {
	s.Status, s.Message = report.Failed, err.Error()
	if ofEntry, ok := errors.AsType[*clientconfig.EntryError](err); ok {
		s.Message = ofEntry.Cause.Error() // the report names the file and the entry
		if ofEntry.NeedsClient() {
			s.Status = report.Skipped
		}
	}
}

// Judge fills in how the server fared.
func (a *Attempt) Judge(s *report.Server) {
	s.Recording = a.Recording
	if a.Err == nil {
		a.judgeListing(s)
	} else {
		a.judgeFailure(s)
	}
	if len(a.Launch.Warnings) > 0 && s.Status == report.Passed {
		s.Status = report.Warned
	}
	s.Notes = append(s.Notes, a.Launch.Warnings...)
}

func (a *Attempt) judgeListing(s *report.Server) {
	verb := "starts"
	if a.Launch.URL != "" {
		verb = "answers"
	}
	s.Status, s.Message = report.Passed, "it "+verb+", and lists "+human.Count(a.Tools, "tool")
	var worst *wire.Finding
	for i, f := range a.Findings {
		if status := s.Status.After(f.Severity); status != s.Status {
			s.Status, worst = status, &a.Findings[i]
		}
	}
	if worst != nil {
		s.Message += ", but " + worst.Message
		s.Check, s.Hint = worst.ID, worst.Hint
	} else if a.Tools == 0 {
		s.Status, s.Message = report.Warned, "it "+verb+", but lists no tools"
		s.Hint = "if it should have some, look for the argument or variable that turns them on; a server may offer only prompts or resources"
	}
	if a.Launch.Caveat != "" {
		s.Notes = append(s.Notes, a.Launch.Caveat)
	}
}

func (a *Attempt) judgeFailure(s *report.Server) {
	s.Status = report.Failed
	a.giveCause(s)
	if a.needsSignIn(s.Check) {
		a.judgeSignIn(s)
		return
	}
	if s.Check == "server.unresponsive" || s.Check == "rpc.unanswered" || s.Check == "" && errors.Is(a.Err, driver.ErrTimeout) {
		s.Notes = append(s.Notes, "if it is only slow, give doctor a longer --timeout")
	}
	if a.Launch.URL != "" || len(a.Accounts) == 0 { // no process was started
		return
	}
	s.Notes = append(s.Notes, "it was started in the folder "+a.Launch.Dir)
	s.Notes = append(s.Notes, a.Launch.Missed(cmp.Or(s.Said, s.Message))...)
}

// giveCause fills in why there is no list. If no session failed as a whole, a broken rule may have cost the answer.
func (a *Attempt) giveCause(s *report.Server) {
	if i := slices.IndexFunc(a.Accounts, func(account wire.Account) bool { return account.Outcome == wire.OutcomeFailed }); i >= 0 {
		account := a.Accounts[i]
		s.Check, s.Message, s.Said, s.Hint = account.Check, account.Message, account.Said, account.Hint
		return
	}
	s.Message = a.Err.Error()
	if early, ok := errors.AsType[rig.EndedEarly](a.Err); ok {
		s.Message = early.Cause.Error()
	}
	if i := slices.IndexFunc(a.Findings, func(f wire.Finding) bool { return f.Severity == wire.Error }); i >= 0 {
		f := a.Findings[i]
		s.Check, s.Message, s.Hint = f.ID, s.Message+", and "+f.Message, f.Hint
	}
}

func (a *Attempt) judgeSignIn(s *report.Server) {
	s.Hint = "if it uses OAuth, run " + human.ShellPaste("mcpmitm", "login", a.Launch.URL)
	if a.Wrapped {
		s.Message = "it wants credentials, and the client cannot sign in through mcpmitm's bridge"
		s.Hint += "; or leave it to the client, with " + human.ShellPaste("mcpmitm", "unwrap", s.File, "--server", a.Launch.Name)
		return
	}
	s.Status, s.Message = report.Skipped, "it wants credentials, and the entry has none; the client may sign in by itself"
	s.Hint += "; if not, add its key to the entry's headers"
}

// needsSignIn reports whether a server refused what only the client's own sign-in could give it.
func (a *Attempt) needsSignIn(check string) bool {
	return check == "connect.credentials" && !secret.HasCredential(a.Launch.URL, a.Launch.Header)
}

// Choice is the servers that the user asked about. With no names, it is all that a client would start in the folder.
type Choice struct {
	Names  []string
	Folder string
}

// Has reports whether an entry is to be reported on.
func (c Choice) Has(e *clientconfig.Entry) bool {
	if len(c.Names) == 0 {
		return e.Project == "" || e.Project == c.Folder
	}
	return slices.ContainsFunc(c.Names, func(name string) bool { return strings.EqualFold(name, e.Name) })
}

// Unknown returns the first of the names that no entry has, or "".
func (c Choice) Unknown(entries []string) string {
	for _, name := range c.Names {
		if !slices.ContainsFunc(entries, func(entry string) bool { return strings.EqualFold(name, entry) }) {
			return name
		}
	}
	return ""
}
