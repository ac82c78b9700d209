package invariant

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// An agent may wrap a result in a record, whose field "error" says nothing unless it has a value. This file knows how JSON,
// XML, YAML, forms, logs, and the printing of Python, Node and Go spell a field.

// Pieces of patterns.
const (
	alarmField = `\b(\w*(error|fail|exception|timed?_?out|cancell?ed|aborted|truncated)\w*|err)`
	isSetTo    = `[\\"']*\s*(=>|[:=>])\s*[\\"']*`
	emptyWord  = `(false|null|none|undefined|nan|<nil>|<na>)`
	emptyValue = `(` + emptyWord + `|nil|no|n/a|0|[-–—~]|\(\s*\)|\[\s*\]|\{\s*\})`
	emptyText  = `(\\*["']){2}`
	anyEmpty   = `([\\"']*` + emptyValue + `[\\"']*|` + emptyText + `)`
)

// What follows the name of a field that has no value. The group "after" is not part of the field.
var emptyEndings = []string{
	`[\\"']*\s*(=>|[:=])\s*(` + emptyText + `|[\\"']*(false|null|none|undefined)\b)`,
	isSetTo + `(\[\s*` + anyEmpty + `?\s*\]|\{\s*\})`,
	isSetTo + emptyValue + `(?P<after>\s*($|[\n\\"',;|&<>)}\]])|\s+\w+(=|:\S))`,
	isSetTo + `\{(\s*[\\"']*\w+[\\"']*:\s*` + anyEmpty + `?,?)+\s*\}`, // a struct of zero values
	`( (count|reached|exceeded|occurred))?[?:\s]+(no|0|\((empty|0)\))\.? *(?P<after>$|\n)`,
	`( (count|reached|exceeded|occurred))?("?:(error|interface))?[^\w,;|]+(` + emptyWord + `|nil)\)?\.? *(?P<after>$|[\n,;|}\]])`, // in any punctuation
	` ?=(?P<after> *($|[\n&,;)])| +\w+=)`,
	`:(?P<after>[}\]]| +[,;|]| +\n *\w+:|\n(output|result|content|text|stdout):)`,
}

var (
	alarm = lazy.Regexp(alarmField + `|timed out`)
	// emptyField matches a field that names an error and reports none, between the groups "before" and "after".
	emptyField = lazy.Regexp(strings.Join([]string{
		`(` + alarmField + `|\btimed out)(` + strings.Join(emptyEndings, "|") + `)`,
		`[\n,;|] *` + alarmField + `:\s*$`,
		`(?P<before>(\{|map\[)(\w+:\S.* )?)` + alarmField + `:(?P<after> \w+:)`, // Go prints nothing for an empty string
		`(<|\b(name|key)=["'])` + alarmField + `["']?(>\s*` + emptyValue + `?\s*</\w+>|\s*/>)`,
		`[(\[]\s*["']` + alarmField + `["'],\s*` + anyEmpty + `\s*[)\]]`, // a pair in a list
	}, "|"))
)

// withoutEmptyFields returns a plain text without its empty fields for errors.
func withoutEmptyFields(text string) string {
	for range 2 { // what ends one field may begin the next
		if alarm().MatchString(text) {
			text = emptyField().ReplaceAllString(text, "${before} ${after}")
		}
	}
	return text
}
