package report

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpmitm/mcpmitm/record"
)

// source is the event that a result is about.
type source struct {
	result    object
	recording string
	seq       int64
}

// addLocations gives every result a location, because GitHub rejects a file in which one has none. It is the event's line if
// the user named the recording, or if that is in the working folder. Otherwise it is the server, and the line is a related one.
func addLocations(sources []source, r *Report) {
	lines, server := locate(sources), location(serverFile(r.Target), 1)
	for _, s := range sources {
		if s.recording == "" || s.recording == "-" {
			s.result["locations"] = server
			continue
		}
		at := cmp.Or(lines[s.recording][s.seq], record.Location{Path: s.recording, Line: 1})
		if lines[s.recording] == nil {
			at.Line += int(max(s.seq, 0)) // its line in a recording that has neither parts nor gaps
		}
		path := relative(at.Path)
		if r.Command == "check" || filepath.IsLocal(path) {
			s.result["locations"] = location(path, at.Line)
		} else {
			s.result["locations"], s.result["relatedLocations"] = server, location(path, at.Line)
		}
	}
}

// locate reads each recording once, to find the part and the line of each event.
func locate(sources []source) map[string]map[int64]record.Location {
	seqs := map[string][]int64{}
	for _, s := range sources {
		if s.seq > 0 && s.recording != "" && s.recording != "-" {
			seqs[s.recording] = append(seqs[s.recording], s.seq)
		}
	}
	found := map[string]map[int64]record.Location{}
	for path := range seqs {
		found[path], _ = record.Locate(path, seqs[path]) // a merged report may name a recording on another machine
	}
	return found
}

// serverFile returns the first word of the server's command that is a file in the working folder, or else a fixed name.
func serverFile(target string) string {
	for word := range strings.FieldsSeq(target) {
		path := relative(strings.Trim(word, `'"`))
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && filepath.IsLocal(path) {
			return filepath.Clean(path)
		}
	}
	return "mcp-server"
}

// relative shortens a path that leads into the working folder, which in CI is the checkout.
func relative(path string) string {
	folder, _ := os.Getwd()
	if inside, err := filepath.Rel(folder, path); err == nil && filepath.IsLocal(inside) {
		return inside
	}
	return path
}

func location(path string, line int) []object {
	uri := url.URL{Path: filepath.ToSlash(path)}
	if filepath.IsAbs(path) {
		uri.Scheme, uri.Path = "file", "/"+strings.TrimPrefix(uri.Path, "/")
	}
	return []object{{"physicalLocation": object{"artifactLocation": object{"uri": uri.String()}, "region": object{"startLine": line}}}}
}
