package report

import (
	"bufio"
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// object is a JSON object. SARIF nests so deeply that literals read better than a type for each level.
type object = map[string]any

type sarifRun struct {
	ids     []string
	rules   []object
	results []object
	sources []source
}

// source is the event that a result is about.
type source struct {
	result    object
	recording string
	seq       int64
}

// writeSARIF writes a result for each finding, piece of advice and failed case. The rest becomes notifications.
func writeSARIF(w *bufio.Writer, r *Report, _ Options) error {
	run := sarifRun{rules: []object{}, results: []object{}}
	for _, f := range slices.Concat(r.Findings, r.Advice) {
		f.Recording = r.recording(f.Recording)
		run.add(&f)
	}
	notes := r.overview()
	for _, s := range r.Sections() {
		if prose := s.prose(); prose != "" {
			notes = append(notes, s.Title+"\n"+prose)
		}
		for _, c := range s.Cases {
			if c.failed() && !c.InFindings {
				run.add(&wire.Finding{
					ID: c.Rule.ID, Rule: c.Rule.Text, Hint: c.Rule.Hint, Link: c.Rule.Link,
					Severity: c.severity(), Basis: wire.Practice, Seq: c.Seq, Count: 1,
					Message: strings.TrimSpace(c.headline() + "\n" + c.Detail), Recording: r.recording(c.Recording),
				})
			}
		}
	}
	run.addLocations()
	var notifications []object
	for _, note := range notes {
		notifications = append(notifications, object{"level": "note", "message": sarifText(note)})
	}
	return encodeJSON(w, object{
		"$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
		"version": "2.1.0",
		"runs": []object{{
			"tool":        object{"driver": object{"name": "mcpmitm", "version": cmp.Or(r.Version, "devel"), "rules": run.rules}},
			"invocations": []object{{"executionSuccessful": true, "toolExecutionNotifications": notifications}},
			"results":     run.results,
		}},
	})
}

func (run *sarifRun) add(f *wire.Finding) {
	level := "warning"
	switch f.Severity {
	case wire.Error:
		level = "error"
	case wire.Advice:
		level = "note"
	}
	index := slices.Index(run.ids, f.ID)
	if index < 0 {
		rule := object{
			"id": f.ID, "shortDescription": object{"text": cmp.Or(f.Rule, f.ID)}, "defaultConfiguration": object{"level": level},
		}
		if f.Hint != "" {
			rule["help"] = object{"text": f.Hint}
		}
		if f.Link != "" {
			rule["helpUri"] = f.Link
		}
		index = len(run.ids)
		run.ids = append(run.ids, f.ID)
		run.rules = append(run.rules, rule)
	}
	result := object{
		"ruleId": f.ID, "ruleIndex": index, "level": level, "message": sarifText(f.Message), "occurrenceCount": max(f.Count, 1),
		"properties": object{
			"side": f.Side, "session": f.Session, "seq": f.Seq, "command": f.Command,
			"basis": f.Basis, "said": f.Said, "hint": f.Hint,
		},
	}
	if f.Recording != "" && f.Recording != "-" {
		run.sources = append(run.sources, source{result, f.Recording, f.Seq})
	}
	run.results = append(run.results, result)
}

// addLocations reads each recording once, to find the part and the line of each result's event.
func (run *sarifRun) addLocations() {
	seqs := map[string][]int64{}
	for _, s := range run.sources {
		if s.seq > 0 {
			seqs[s.recording] = append(seqs[s.recording], s.seq)
		}
	}
	found := map[string]map[int64]record.Location{}
	for path := range seqs {
		found[path], _ = record.Locate(path, seqs[path]) // a merged report may name a recording on another machine
	}
	for _, s := range run.sources {
		at := cmp.Or(found[s.recording][s.seq], record.Location{Path: s.recording, Line: 1})
		if found[s.recording] == nil {
			at.Line += int(max(s.seq, 0)) // its line in a recording that has neither parts nor gaps
		}
		s.result["locations"] = []object{{"physicalLocation": object{
			"artifactLocation": object{"uri": fileURI(at.Path)}, "region": object{"startLine": at.Line},
		}}}
	}
}

// sarifText escapes the brackets with which a SARIF message embeds a link.
func sarifText(text string) object {
	return object{"text": strings.NewReplacer("](", `\](`).Replace(strings.Join(printableLines(text), "\n"))}
}

func fileURI(path string) string {
	u := url.URL{Path: filepath.ToSlash(path)}
	if filepath.IsAbs(path) {
		u.Scheme, u.Path = "file", "/"+strings.TrimPrefix(u.Path, "/")
	}
	return u.String()
}
