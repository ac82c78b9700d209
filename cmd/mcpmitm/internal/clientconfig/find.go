package clientconfig

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Folders are the places in which clients keep their files. Any may be empty.
type Folders struct {
	Home    string
	Config  string   // the platform's folder for applications' settings
	Project string   // the current one
	Environ []string // has the variables with which a user moves a client's folder
}

// origin is one of the Folders.
type origin int

const (
	nowhere origin = iota
	homeFolder
	configFolder
	workFolder
)

// base is the folder that a variable names, or else a folder under an origin.
type base struct {
	variable string
	origin   origin
	folder   string
}

var (
	inHome         = base{origin: homeFolder}
	inConfig       = base{origin: configFolder}
	inProject      = base{origin: workFolder}
	inXDGConfig    = base{"XDG_CONFIG_HOME", homeFolder, ".config"}
	inAppData      = base{"APPDATA", homeFolder, "AppData/Roaming"}
	inLocalAppData = base{"LOCALAPPDATA", homeFolder, "AppData/Local"}
)

// place is where a client keeps a file.
type place struct {
	base    base
	pattern string // a glob, with slashes
}

// path returns "" for a folder that is not known.
func (f Folders) path(b base) string {
	if moved, _ := lookup(f.Environ, b.variable); b.variable != "" && moved != "" {
		return filepath.Clean(moved)
	}
	start := map[origin]string{homeFolder: f.Home, configFolder: f.Config, workFolder: f.Project}[b.origin]
	if start == "" {
		return ""
	}
	return filepath.Join(start, b.folder)
}

// Location is a client's configuration file.
type Location struct {
	Client, Path string
	HiddenBy     string // the file that the client reads instead, if there is one
	InProject    bool   // it is the current folder's own file, and not the user's
}

// Find returns the configuration files that exist, each once.
func Find(f Folders) []Location {
	var found []Location
	for _, c := range clients {
		preferred := f.glob(c.preferred)
		for _, file := range preferred {
			found = append(found, Location{Client: c.Name, Path: file})
		}
		usersOwn := f.withoutProject().glob(c.files)
		for _, file := range f.glob(c.files) {
			l := Location{Client: c.Name, Path: file, InProject: !slices.Contains(usersOwn, file)}
			if len(preferred) > 0 {
				l.HiddenBy = preferred[0]
			}
			if !slices.Contains(found, l) {
				found = append(found, l)
			}
		}
	}
	return found
}

// withoutProject returns the folders of a user who is in no project, but at home.
func (f Folders) withoutProject() Folders {
	f.Project = f.Home
	return f
}

// glob leaves out devices and pipes, to which a project's file may be a link, and whose reading may never end.
func (f Folders) glob(places []place) []string {
	var files []string
	for _, p := range places {
		folder := f.path(p.base)
		if folder == "" {
			continue
		}
		names, _ := fs.Glob(os.DirFS(folder), p.pattern) // only a bad pattern fails
		for _, name := range names {
			file := filepath.Join(folder, name)
			if info, err := os.Stat(file); err != nil || info.Mode()&(fs.ModeDevice|fs.ModeNamedPipe) == 0 {
				files = append(files, file)
			}
		}
	}
	return files
}

// owner returns the client that reads the file at an absolute path, or nil, and the project that the file belongs to, or "".
// The end of the path is enough, so that a project's file is known from any folder.
func (f Folders) owner(file string) (client *Client, project string) {
	for _, c := range clients {
		for _, p := range c.files {
			folder, matches := above(file, p.pattern)
			if matches && p.base != inProject && folder == f.path(p.base) {
				return c, ""
			}
			folder, matches = above(file, path.Join(p.base.folder, p.pattern))
			if !matches || p.base.origin == nowhere || client != nil && client != c {
				continue
			}
			client = c
			if p.base == inProject && project == "" && folder != f.Home {
				project = folder
			}
		}
		if client == nil && filepath.Base(file) == c.fileName {
			client = c
		}
	}
	return client, project
}

// above returns the folder from which a pattern leads to a file, if there is one.
func above(file, pattern string) (folder string, ok bool) {
	folder = file
	for _, part := range slices.Backward(strings.Split(pattern, "/")) {
		if matches, _ := path.Match(part, filepath.Base(folder)); !matches {
			return "", false
		}
		folder = filepath.Dir(folder)
	}
	return folder, true
}
