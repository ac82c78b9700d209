package invariant

import (
	"regexp"
	"sync"
)

// textKind is a kind of text that may give away the cause of a failure.
type textKind int

const (
	fromStart   textKind = iota // the system's reason for not starting the server
	fromStderr                  // a line of the server's standard error
	fromNetwork                 // the error of a connection, or the body of a refusal
)

// knownCause is a usual cause of a failure. In means and try, ${1} stands for the pattern's first group.
type knownCause struct {
	from    textKind
	pattern string // a regular expression, in which case does not matter
	means   string // the cause, as a clause
	try     string
}

// causes is the table of usual causes. Of the rows that match a text, the first wins.
var causes = []knownCause{
	{fromStderr, `No module named '?([\w.]+)`,
		"the Python module ${1} is missing",
		"install it for the Python that the command starts, or give the full path of your virtual environment's Python"},
}

// causePatterns has the pattern of each row of causes. They are compiled at the first failure, so a run that works never pays.
var causePatterns = sync.OnceValue(func() []*regexp.Regexp {
	patterns := make([]*regexp.Regexp, len(causes))
	for i, row := range causes {
		patterns[i] = regexp.MustCompile("(?i)" + row.pattern)
	}
	return patterns
})

// diagnosis is what a peer said about a failure, and what follows from that. Without a known cause it has only said.
type diagnosis struct {
	said, means, try string
}

// diagnose looks a text up in the table of causes.
func diagnose(from textKind, said string) diagnosis {
	for i, pattern := range causePatterns() {
		row := causes[i]
		if row.from != from {
			continue
		}
		if match := pattern.FindStringSubmatchIndex(said); match != nil {
			means := pattern.ExpandString(nil, row.means, said, match)
			try := pattern.ExpandString(nil, row.try, said, match)
			return diagnosis{said: said, means: string(means), try: string(try)}
		}
	}
	return diagnosis{said: said}
}
