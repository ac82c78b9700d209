package rig

import (
	"slices"
	"sort"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/crash"
	"github.com/mcpmitm/mcpmitm/invariant"
)

// When the log of stderr passes this size, it forgets its older half.
const maxStderrBytes = 8 << 20

// stderrLog holds the latest lines of the servers' standard error, oldest first.
type stderrLog struct {
	seqs  []int64
	lines []string
	bytes int
}

func (l *stderrLog) add(seq int64, line string) {
	if l.bytes > maxStderrBytes {
		half := len(l.lines) / 2
		for _, old := range l.lines[:half] {
			l.bytes -= len(old) + 1
		}
		l.seqs = slices.Delete(l.seqs, 0, half)
		l.lines = slices.Delete(l.lines, 0, half)
	}
	l.seqs = append(l.seqs, seq)
	l.lines = append(l.lines, strings.Clone(line))
	l.bytes += len(line) + 1
}

// Exceptions returns the exceptions and panics that servers have logged since a mark. A server may log one a moment after
// the answer that it belongs to.
func (r *Rig) Exceptions(since Mark) crash.Exceptions {
	r.AwaitStderr()
	var lines []string
	r.Read(func() {
		first := sort.Search(len(r.stderr.seqs), func(i int) bool { return r.stderr.seqs[i] > since.seq })
		lines = slices.Clone(r.stderr.lines[first:])
	})
	return invariant.Exceptions(lines)
}
