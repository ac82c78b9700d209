package report

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// object is a JSON object. SARIF nests so deeply that literals read better than a type for each level.
type object = map[string]any

type sarifRun struct {
	ids     []string
	rules   []object
	results []object
	sources []source
	seen    map[string]int // how many results have each identity
}

// writeSARIF writes a result for each finding, piece of advice and failed case. The rest becomes notifications.
func writeSARIF(w *bufio.Writer, r *Report, _ Options) error {
	run := sarifRun{rules: []object{}, results: []object{}, seen: map[string]int{}}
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
	addLocations(run.sources, r)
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
			"id": f.ID, "shortDescription": sarifText(cmp.Or(f.Rule, f.ID)), "defaultConfiguration": object{"level": level},
		}
		if f.Hint != "" {
			rule["help"] = sarifText(f.Hint)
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
		"partialFingerprints": object{"primaryLocationLineHash": run.fingerprint(f)},
		"properties": object{
			"side": f.Side, "session": f.Session, "seq": f.Seq, "command": f.Command,
			"basis": f.Basis, "said": f.Said, "hint": f.Hint,
		},
	}
	run.sources = append(run.sources, source{result, f.Recording, f.Seq})
	run.results = append(run.results, result)
}

// fingerprint is the same for the same finding in another run. Without one GitHub hashes the recording's line, whose time
// always differs, and so closes and reopens every alert. Words with a digit are left out: they are ids, ports and durations.
func (run *sarifRun) fingerprint(f *wire.Finding) string {
	headline, _, _ := strings.Cut(f.Message, "\n")
	words := slices.DeleteFunc(strings.Fields(headline), func(word string) bool { return strings.ContainsAny(word, "0123456789") })
	identity := fmt.Sprintln(f.ID, f.Side, words)
	run.seen[identity]++
	return fmt.Sprintf("%.8x:%d", sha256.Sum256([]byte(identity)), run.seen[identity])
}

// sarifText escapes what would make a link or a placeholder in a SARIF message.
func sarifText(text string) object {
	return object{"text": strings.NewReplacer("](", `\](`, "{", "{{", "}", "}}").Replace(strings.Join(printableLines(text), "\n"))}
}
