package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/replay"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/record"
)

// loadRecordings gives whole recordings to load as one, and warns of any that was cut short. They are taken in the order in
// which they began, since a shell lists run-2.jsonl before run.jsonl.
func loadRecordings[T any](a *app, paths []string, load func(*transcript.Recordings) (*T, error)) (*T, error) {
	readers := map[string]*record.Reader{}
	for _, path := range paths {
		if readers[path] != nil {
			return nil, fmt.Errorf("%s is named twice; give each recording once", path)
		}
		in, err := record.Open(path)
		if err != nil {
			return nil, err
		}
		defer in.Close()
		readers[path] = in
	}
	if len(paths) == 0 {
		return nil, errors.New("there is no recording; mcpmitm ls lists them")
	}
	paths = slices.Clone(paths)
	slices.SortStableFunc(paths, func(a, b string) int { return readers[a].Header.Time.Compare(readers[b].Header.Time) })
	recordings := transcript.Join(paths[0], readers[paths[0]])
	for _, path := range paths[1:] {
		recordings.Add(path, readers[path])
	}
	// Nearly all that loading allocates is kept, so collecting as often as usual would only cost time.
	usual := debug.SetGCPercent(800)
	defer debug.SetGCPercent(usual)
	loaded, err := load(recordings)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if note := readers[path].CutShort(); note != "" {
			a.log.Warn().Msg(note)
		}
	}
	return loaded, nil
}

// loadReplay makes the server of some recordings.
func loadReplay(a *app, paths []string, options replay.Options) (*replay.Server, error) {
	options.Log, options.Secrets = a.log, a.secrets
	options.MissHint = a.pointToSiblings(paths)
	return loadRecordings(a, paths, func(r *transcript.Recordings) (*replay.Server, error) { return replay.Load(r, options) })
}

// pointToSiblings warns of the numbered recordings that lie beside those named, and returns what it said, or "".
func (a *app) pointToSiblings(paths []string) string {
	named := map[string]bool{}
	for _, path := range paths {
		named[filepath.Clean(path)] = true
	}
	var left []string
	for _, path := range paths {
		for _, sibling := range record.Siblings(filepath.Clean(path)) {
			if !named[sibling] {
				named[sibling] = true
				left = append(left, sibling)
			}
		}
	}
	if len(left) == 0 {
		return ""
	}
	hint := "a client that starts its server more than once leaves a recording for each start; if that happened here, also name " +
		human.Clip(strings.Join(left, ", "), 300)
	a.log.Warn().Msg(hint)
	return hint
}
