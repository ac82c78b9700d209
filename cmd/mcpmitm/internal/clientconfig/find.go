package clientconfig

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Folders are the places in which clients keep their files. Any may be empty.
type Folders struct {
	Home    string
	Config  string // the platform's folder for applications' settings
	Project string // the current one
	Claude  string // Claude Code's and Codex's own folders, if the user has moved them
	Codex   string
}

// base is one of the Folders.
type base int

const (
	inHome base = iota
	inConfig
	inProject
	inClaude
	inCodex
)

// place is where a client keeps a file.
type place struct {
	base    base
	pattern string // a glob, with slashes
}

func (f Folders) path(b base) string {
	switch {
	case b == inConfig:
		return f.Config
	case b == inProject:
		return f.Project
	case b == inClaude:
		return cmp.Or(f.Claude, f.Home)
	case b == inCodex && (f.Codex != "" || f.Home == ""):
		return f.Codex
	case b == inCodex:
		return filepath.Join(f.Home, ".codex")
	}
	return f.Home
}

// Location is a client's configuration file.
type Location struct{ Client, Path string }

// Find returns the configuration files that exist, each once.
func Find(f Folders) []Location {
	var found []Location
	for _, c := range clients {
		for _, p := range c.files {
			folder := f.path(p.base)
			if folder == "" {
				continue
			}
			names, _ := fs.Glob(os.DirFS(folder), p.pattern) // only a bad pattern fails
			for _, name := range names {
				l := Location{c.Name, filepath.Join(folder, name)}
				if !slices.Contains(found, l) {
					found = append(found, l)
				}
			}
		}
	}
	return found
}

// owner returns the client that reads an entry of the file at an absolute path. The end of the path tells, so that a
// project's file is known from any folder. Failing that, the key above the entry does.
func owner(file string, e *Entry) *Client {
	for _, c := range clients {
		for _, p := range c.files {
			if _, inPlace := p.under(file); inPlace || filepath.Base(file) == c.fileName {
				return c
			}
		}
	}
	for _, c := range clients {
		if c.section == e.section {
			return c
		}
	}
	return unknownClient
}

// under returns the folder from which the place's pattern leads to a file, if there is one.
func (p place) under(file string) (folder string, ok bool) {
	folder = file
	for _, part := range slices.Backward(strings.Split(p.pattern, "/")) {
		if part != "*" && part != filepath.Base(folder) {
			return "", false
		}
		folder = filepath.Dir(folder)
	}
	return folder, true
}

// project returns the folder of the project that the file at an absolute path belongs to, or "" for a user's own file.
func project(file, home string) string {
	for _, c := range clients {
		for _, p := range c.files {
			folder, inPlace := p.under(file)
			if inPlace && p.base == inProject && folder != home {
				return folder
			}
		}
	}
	return ""
}
