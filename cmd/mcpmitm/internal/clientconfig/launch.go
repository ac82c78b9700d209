package clientconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Launch is what a client makes of an entry: a command to start, or a URL to reach.
type Launch struct {
	Name   string
	Client *Client

	Command  []string
	Env      []string // all of the server's environment
	Dir      string
	Withheld []string // the names of the variables that the client has, and the server does not get

	URL       string
	Header    http.Header
	Transport string // the entry's own word for it, such as http or sse; may be empty

	Warnings []string // about what is probably not as the entry's author meant
	Caveat   string   // why a command that starts here may not start in the client
}

// Machine is what a client would find around it.
type Machine struct {
	Folders Folders
	Environ []string
	Secrets *secret.Set // is given those of the entry

	// OnlyAsRead leaves out the settings that the client passes over, such as Claude Code's "cwd". Otherwise they are used.
	OnlyAsRead bool
}

// Choose returns the entry with a name. Of several, that of the current project comes first, and then the user's own.
func (f *File) Choose(name, currentProject string) (*Entry, error) {
	var names []string
	byProject := map[string]*Entry{}
	for _, e := range f.Entries {
		if !slices.Contains(names, e.Name) {
			names = append(names, e.Name)
		}
		if e.Name == name {
			byProject[e.Project] = e
		}
	}
	projects := slices.Sorted(maps.Keys(byProject))
	listed := human.ShellJoin(names...)
	switch e := cmp.Or(byProject[currentProject], byProject[""]); {
	case len(names) == 0:
		return nil, NoServers(f.Path)
	case name == "":
		return nil, flagerr.Errorf("from-config", "--from-config needs --entry NAME; %s has: %s", f.Path, listed)
	case e != nil:
		return e, nil
	case len(projects) == 0:
		return nil, flagerr.Errorf("entry", "%s has no entry %q, only: %s%s", f.Path, name, listed, human.DidYouMean(name, names))
	case len(projects) > 1:
		return nil, flagerr.Errorf("entry", "%s has an entry %q in several projects; run this in the folder of one: %s",
			f.Path, name, human.ShellJoin(projects...))
	}
	return byProject[projects[0]], nil
}

// NoTarget says what is wrong with an entry that names no server.
const NoTarget = "it has neither a command nor a URL"

// reading is one entry being made into a Launch. It keeps the first error, so that its steps need not.
type reading struct {
	Launch
	Machine
	file      *File
	folder    string // of the file
	dialect   *Dialect
	settings  map[string]any
	variables syntax // what is filled in
	workspace string // what ${workspaceFolder} stands for
	start     string // where the server runs by default, and where relative paths start
	err       error
}

// Launch works out how a client would start one of the file's entries. If client is nil, it is the file's own.
func (f *File) Launch(e *Entry, client *Client, m Machine) (*Launch, error) {
	path := f.absolutePath(m.Folders)
	owner, project := m.Folders.owner(path)
	r := &reading{Launch: Launch{Name: e.Name, Client: cmp.Or(client, owner, e.writer)}, Machine: m, file: f}
	r.folder, r.settings, r.dialect = filepath.Dir(path), maps.Clone(e.settings), e.Dialect
	r.variables = r.Client.variables
	own := cmp.Or(e.Project, project)
	r.workspace = cmp.Or(own, m.Folders.Project)
	switch r.Client.folder {
	case projectOrCurrent:
		r.start = r.workspace
	case projectOrHome:
		r.start = cmp.Or(own, m.Folders.Home)
	case root:
		r.start = string(filepath.Separator)
	}
	if off, by := f.Off(e, client, m.Folders); off {
		r.warn("the entry is turned off%s, so the client would not use it", by)
	}
	if owner != nil {
		r.doubtFile(e, owner)
	}
	r.doubtUnread(e)
	switch {
	case e.repeatedKey != "":
		r.fail(fmt.Errorf("the key %q comes again further on, and only the last one counts; merge the two, or rename one", e.repeatedKey))
	case r.first(r.dialect.Command) != "":
		r.command()
	case r.first(URLKeys...) != "":
		r.remote()
	case r.Client.extensionKey != "" && r.first(r.Client.extensionKey) != "":
		r.fail(needsClient{fmt.Errorf("it comes from an extension, which only %s can start", r.Client.Name)})
	default:
		r.fail(errors.New(NoTarget))
	}
	m.Secrets.AddTarget(wire.Target{Command: r.Command, URL: r.URL})
	if r.err != nil {
		return nil, &EntryError{Path: f.Path, Name: e.Name, Cause: r.err}
	}
	return &r.Launch, nil
}

func (f *File) absolutePath(folders Folders) string {
	if filepath.IsAbs(f.Path) {
		return filepath.Clean(f.Path)
	}
	return filepath.Join(folders.Project, f.Path)
}

func (r *reading) command() {
	for _, word := range r.words() {
		r.Command = append(r.Command, r.untilde(word))
	}
	r.Dir = r.absolute(r.text("cwd"))
	r.environment()
	r.doubtKeys()
	if r.err == nil {
		r.doubtPath()
	}
}

// words returns the program and its arguments.
func (r *reading) words() []string {
	d := r.dialect
	if d.Args == "" {
		words := r.list(d.Command)
		if len(words) == 0 || words[0] == "" {
			r.fail(fmt.Errorf("its %q names no program", d.Command))
		}
		return words
	}
	program, isText := r.settings[d.Command].(string)
	if !isText || program == "" {
		r.fail(fmt.Errorf("its %q is not the name of a program; put the program there and its arguments in %q", d.Command, d.Args))
	}
	return append([]string{r.fill(program)}, r.list(d.Args)...)
}

func (r *reading) remote() {
	if r.dialect.FillsFromEnv {
		r.fillFromOwnVariables()
	}
	r.URL = r.text(r.first(URLKeys...))
	if r.URL == "" {
		r.fail(errors.New("its URL is empty"))
	}
	r.Transport, _ = r.settings[r.first(TransportKeys...)].(string)
	if r.Transport == "ws" {
		r.fail(needsClient{errors.New("it uses WebSocket, which mcpmitm does not speak")})
	}
	r.Header = http.Header{}
	for name, value := range r.table(HeaderKeys...) {
		r.setHeader(name, r.scalar("headers", value))
	}
	for name, variable := range r.table("env_http_headers") {
		if value := r.required(r.scalar("env_http_headers", variable)); value != "" {
			r.setHeader(name, value)
		}
	}
	if variable := r.text("bearer_token_env_var"); variable != "" {
		r.setHeader("Authorization", "Bearer "+r.required(variable))
	}
	r.Secrets.AddHeaders(r.Header)
}

func (r *reading) setHeader(name, value string) {
	value = strings.TrimSpace(value)
	if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		r.fail(fmt.Errorf("its header %q has a character that HTTP does not allow there", name))
	}
	r.Header.Set(name, value)
}

// Path returns the server's PATH.
func (l *Launch) Path() string {
	path, _ := lookup(l.Env, "PATH")
	return path
}

func (r *reading) absolute(path string) string {
	path = r.untilde(path)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.start, path)
}

// first returns the first of some keys that the entry has, or "".
func (r *reading) first(keys ...string) string {
	for _, key := range keys {
		if r.settings[key] != nil {
			return key
		}
	}
	return ""
}

func (r *reading) text(key string) string {
	if r.settings[key] == nil {
		return ""
	}
	return r.scalar(key, r.settings[key])
}

func (r *reading) items(key string) []any {
	items, isList := r.settings[key].([]any)
	if !isList && r.settings[key] != nil {
		r.fail(fmt.Errorf("its %q is not a list; make it one", key))
	}
	return items
}

func (r *reading) list(key string) []string {
	var texts []string
	for _, item := range r.items(key) {
		texts = append(texts, r.scalar(key, item))
	}
	return texts
}

func (r *reading) table(keys ...string) map[string]any {
	key := r.first(keys...)
	table, isTable := r.settings[key].(map[string]any)
	if !isTable && key != "" {
		r.fail(fmt.Errorf("its %q is not an object of names and values; make it one", key))
	}
	return table
}

// scalar returns a value that is found under a key as text, with its references filled in.
func (r *reading) scalar(key string, value any) string {
	switch value := value.(type) {
	case string:
		return r.fill(value)
	case time.Time: // from TOML
		return value.Format(time.RFC3339Nano)
	case nil, []any, map[string]any, map[any]any:
		r.fail(fmt.Errorf("its %q has null, a list or an object where text must be", key))
	}
	if r.Client.mayBeFussy {
		r.warn("its %q has a number or a boolean where %s wants text; put that in quotes", key, r.Client.Name)
	}
	return fmt.Sprint(value)
}

func (r *reading) fail(err error) { r.err = cmp.Or(r.err, err) }

func (r *reading) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.Warnings, text) {
		r.Warnings = append(r.Warnings, text)
	}
}
