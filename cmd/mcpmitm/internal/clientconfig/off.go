package clientconfig

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// offList is a setting outside a server's entry that keeps a client from starting the server.
type offList struct {
	files []place
	path  string // as for a section, where * stands for the entry's project; "" for the whole file
	form  listForm
	of    string // if set, it is only about the servers in a file of this name
}

// listForm is how a list says which servers are off.
type listForm int

const (
	excludedNames   listForm = iota // ["NAME"]
	excludedObjects                 // [{"serverName": "NAME"}]
	allowedNames                    // ["NAME"], and all others are off
	switches                        // {"name": {"enabled": false}}, with the name in lower case
)

// foundList is the value that an offList has in one file.
type foundList struct {
	file  string
	value any
}

// Off reports whether an entry is turned off, so that its client leaves it alone. If a list outside the entry does that, by
// says which, as words to put after "turned off". If client is nil, it is the file's own.
func (f *File) Off(e *Entry, client *Client, folders Folders) (off bool, by string) {
	path := f.absolutePath(folders)
	owner, project := folders.owner(path)
	client = cmp.Or(client, owner, e.writer)
	isSet := func(key string, value bool) bool {
		return e.settings[key] == value && !slices.Contains(client.rules.unread, key)
	}
	if isSet("disabled", true) || isSet("enabled", false) {
		return true, ""
	}
	folders.Project = cmp.Or(e.Project, project, folders.Project)
	isCopy := !slices.Contains(folders.glob(client.files), path)
	for _, list := range client.offLists {
		if list.of != "" && list.of != filepath.Base(path) {
			continue
		}
		files := folders.glob(list.files)
		if isCopy { // the user's other files say nothing about it
			files = []string{path}
		}
		var found []foundList
		for _, file := range files {
			found = append(found, foundList{file, list.valueIn(f.settingsIn(file, path), folders.Project)})
		}
		if file := list.fileThatTurnsOff(e.Name, found); file != "" {
			return true, list.describe(file)
		}
	}
	return false, ""
}

// settingsIn returns a decoded JSON file, which may be this one at its own path. It is nil if the file cannot be read.
func (f *File) settingsIn(file, ownPath string) any {
	if file == ownPath {
		return f.decoded
	}
	if settings, known := f.neighbours[file]; known {
		return settings
	}
	text, _ := readText(file)
	other := File{Text: text}
	_ = other.parseJSON()
	f.neighbours[file] = other.decoded
	return other.decoded
}

func (l offList) valueIn(settings any, project string) any {
	for key := range strings.FieldsFuncSeq(l.path, func(r rune) bool { return r == '/' }) {
		if key == "*" { // on Windows, a folder may be written with either slash
			settings = cmp.Or(member(settings, project), member(settings, filepath.ToSlash(project)))
		} else {
			settings = member(settings, key)
		}
	}
	return settings
}

// fileThatTurnsOff returns "" if the lists leave the server on.
func (l offList) fileThatTurnsOff(name string, found []foundList) string {
	if l.form == allowedNames {
		return fileThatLeavesOut(name, found)
	}
	for _, list := range found {
		items, _ := list.value.([]any)
		switch {
		case l.form == excludedNames && slices.Contains(items, any(name)),
			l.form == excludedObjects && slices.ContainsFunc(items, func(item any) bool { return member(item, "serverName") == name }),
			l.form == switches && member(member(list.value, folded(name)), "enabled") == false:
			return list.file
		}
	}
	return ""
}

// fileThatLeavesOut follows Gemini CLI. Each later list narrows the first, whatever the case of its names. A server must be
// spelt as in the first. If no name is left, every server is allowed.
func fileThatLeavesOut(name string, found []foundList) string {
	var allowed []any
	var firstFile, culprit string
	for _, list := range found {
		items, isList := list.value.([]any)
		if !isList {
			continue
		}
		lacks := func(wanted any) bool {
			return !slices.ContainsFunc(items, func(item any) bool { return folded(item) == folded(wanted) })
		}
		if firstFile == "" {
			allowed, firstFile = slices.Clone(items), list.file
		}
		if culprit == "" && lacks(name) {
			culprit = list.file
		}
		allowed = slices.DeleteFunc(allowed, lacks)
	}
	if len(allowed) == 0 || slices.Contains(allowed, any(name)) {
		return ""
	}
	return cmp.Or(culprit, firstFile)
}

func folded(name any) string { return strings.ToLower(strings.TrimSpace(fmt.Sprint(name))) }

func (l offList) describe(file string) string {
	key := strings.ReplaceAll(strings.TrimPrefix(l.path, "projects/*/"), "/", ".")
	switch {
	case key == "":
		return " in " + file
	case l.form == allowedNames:
		return fmt.Sprintf(" by %q in %s, which leaves it out", key, file)
	}
	return fmt.Sprintf(" by %q in %s", key, file)
}
