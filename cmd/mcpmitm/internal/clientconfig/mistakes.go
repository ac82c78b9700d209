package clientconfig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// EntryError says why an entry cannot be made into a Launch.
type EntryError struct {
	Path, Name string
	Cause      error
}

func (e *EntryError) Error() string {
	return fmt.Sprintf("%s: the entry %q cannot be used: %v", e.Path, e.Name, e.Cause)
}

// NeedsClient reports whether the entry may be sound, and lacks only what its client would supply.
func (e *EntryError) NeedsClient() bool {
	_, ok := errors.AsType[needsClient](e.Cause)
	return ok
}

type needsClient struct{ error }

// Refusal returns why a client would not take an entry that mcpmitm can use, or nil.
func (f *File) Refusal(e *Entry, client *Client) error {
	if !e.hasCommand() && client.onlyCommands {
		return fmt.Errorf("%s takes only commands in this file, and no URL; mcpmitm wrap makes a command of it", client.Name)
	}
	if err := f.checkPlainJSON(client); err != nil {
		return err
	}
	for _, other := range slices.Concat([]*Entry{e}, f.Entries) {
		mistake, spoils := client.rules.mistakeIn(other, f.isComplete), client.rules.spoilsFile
		switch {
		case mistake == "" || other.repeatedKey != "" || !f.isWhereItLooks(client, other):
		case spoils != nil && spoils(other):
			return fmt.Errorf("%s refuses the whole file over the entry %q: %s", client.Name, other.Name, mistake)
		case other == e:
			return fmt.Errorf("%s cannot use this entry: %s", client.Name, mistake)
		}
	}
	return nil
}

func (f *File) checkPlainJSON(client *Client) error {
	if !client.plainJSON || f.Format != JSON {
		return nil
	}
	var value json.RawMessage
	syntax, malformed := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(f.Text), &value))
	if !malformed {
		return nil
	}
	line := 1 + strings.Count(f.Text[:syntax.Offset], "\n")
	return fmt.Errorf("%s reads only plain JSON; remove the comment or the trailing comma at or before line %d", client.Name, line)
}

// DoubtTransport adds a warning if the entry names another transport than the one on which its server answered.
func (l *Launch) DoubtTransport(answeredOnSSE bool) {
	const warning = "the entry says %q, but the server speaks %s there; unless the client tries both, it cannot connect"
	switch said := strings.ToLower(l.Transport); {
	case answeredOnSSE && NamesHTTP(said) && said != "sse" && said != "remote":
		l.Warnings = append(l.Warnings, fmt.Sprintf(warning, l.Transport, "HTTP+SSE"))
	case !answeredOnSSE && said == "sse":
		l.Warnings = append(l.Warnings, fmt.Sprintf(warning, l.Transport, "Streamable HTTP"))
	}
}

// doubtFile warns of what may hide an entry from the client that owns its file.
func (r *reading) doubtFile(e *Entry, owner *Client) {
	if owner.mayBeFussy && r.file.BOM != "" {
		r.warn("the file starts with a byte order mark, which %s may refuse; save it as UTF-8 without one", owner.Name)
	}
	if !r.file.isWhereItLooks(owner, e) {
		r.warn("%s looks for servers under %q, so it may not see this one; move the entry there", owner.Name, r.file.mainSection(owner))
	}
}

func (f *File) mainSection(client *Client) string {
	if filepath.Base(f.Path) == client.commonFile {
		return commonSection
	}
	return cmp.Or(client.key, commonSection)
}

func (f *File) isWhereItLooks(client *Client, e *Entry) bool {
	return e.section == f.mainSection(client) || slices.ContainsFunc(client.sections, func(s section) bool { return s.path == e.section })
}

// doubtUnread warns of the settings that the client passes over, and leaves them out if it is asked to.
func (r *reading) doubtUnread(e *Entry) {
	for _, key := range r.Client.rules.passedOver(e) {
		if key == r.dialect.Command {
			r.warn("the entry has a URL, so %s does not run its %q", r.Client.Name, key)
		} else {
			r.warn("%s does not read its %q", r.Client.Name, key)
		}
		if r.OnlyAsRead {
			delete(r.settings, key)
		}
	}
}

// doubtKeys warns of arguments and variables that stand under another client's name for them, or under a guessed one.
func (r *reading) doubtKeys() {
	doubt := func(right string, spellings ...string) {
		if wrong := r.first(spellings...); right != "" && wrong != "" && r.settings[right] == nil {
			r.warn("its %q is not read; call it %q", wrong, right)
		}
	}
	doubt(r.dialect.Args, "arg", "arguments", "argv")
	doubt(r.dialect.Env, "env", "envs", "environment")
}
