// Package human reads what people type and prepares text for people to read.
package human

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Printable makes untrusted text safe for one line of a terminal: control characters, characters that reorder text and
// bytes that are not UTF-8 are written as escapes.
func Printable(s string) string {
	var b strings.Builder
	b.Grow(len(s))
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		if (r < ' ' || r > '~') && (r == utf8.RuneError && size == 1 || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)) {
			quoted := strconv.QuoteToASCII(s[i : i+size])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(s[i : i+size])
		}
		i += size
	}
	return b.String()
}

// Ellipsis is what Clip leaves at a cut.
const Ellipsis = "…"

// Clip returns a copy of s that is cut, between characters and with an ellipsis, after at most n bytes.
func Clip(s string, n int) string {
	if len(s) <= n {
		return strings.Clone(s)
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n] + Ellipsis
}

// Count returns "1 error" or "2 errors".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Place names an event: "seq 6", or "seq 6 of run-2.jsonl" if there is a path.
func Place(path string, seq int64) string {
	if path == "" {
		return fmt.Sprint("seq ", seq)
	}
	return fmt.Sprintf("seq %d of %s", seq, path)
}

// DidYouMean returns `; did you mean "x"?` for the one of words that is closest to a mistyped word, or "" if none is close.
func DidYouMean(word string, words []string) string {
	best := Closest(word, words)
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// Closest returns the one of words that is closest to a mistyped word, or "" if none is close.
func Closest(word string, words []string) string {
	best, least := "", len(word)/3+2
	for _, w := range words {
		if d := distance(strings.ToLower(Clip(word, 64)), strings.ToLower(w)); d < least {
			best, least = w, d
		}
	}
	return best
}

// distance counts the edits that turn a into b; swapping two neighbours is one edit.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			if i == 0 || j == 0 {
				d[i][j] = i + j
				continue
			}
			d[i][j] = min(d[i-1][j], d[i][j-1], d[i-1][j-1]) + 1
			if a[i-1] == b[j-1] {
				d[i][j] = d[i-1][j-1]
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				d[i][j] = min(d[i][j], d[i-2][j-2]+1)
			}
		}
	}
	return d[len(a)][len(b)]
}

// ParseDuration reads "500ms", "30s" or a bare number of seconds.
func ParseDuration(s string) (time.Duration, error) {
	d, err := time.ParseDuration(s)
	if err != nil && strings.Trim(s, "0123456789.") == "" {
		d, err = time.ParseDuration(s + "s")
	}
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration; write 500ms, 30s or a number of seconds", s)
	}
	return d, nil
}

// ParseSize reads a number of bytes such as "70000", "64KiB" or "1MB".
func ParseSize(s string) (int64, error) {
	number := strings.TrimRight(s, "KMGkmgiIBb ")
	unit, known := map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9,
		"k": 1 << 10, "kib": 1 << 10, "m": 1 << 20, "mib": 1 << 20, "g": 1 << 30, "gib": 1 << 30,
	}[strings.ToLower(strings.TrimSpace(s[len(number):]))]
	n, err := strconv.ParseFloat(number, 64)
	if err != nil || !known || !(n*unit >= 1 && n*unit <= 1<<40) {
		return 0, fmt.Errorf("%q is not a size; write 70000, 64KiB or 1MB", s)
	}
	return int64(n * unit), nil
}

// ShellJoin writes words as a command line that a POSIX shell reads back as exactly those words. A command for the user
// to run needs ShellPaste instead.
func ShellJoin(words ...string) string {
	quoted := make([]string, len(words))
	for i, w := range words {
		quoted[i] = w
		if w == "" || strings.Trim(w, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=@%:,./") != "" {
			quoted[i] = "'" + strings.ReplaceAll(w, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Seconds writes a wait as people say it: "0.4 s", "8 s", "330 s".
func Seconds(d time.Duration) string {
	step := time.Second
	if d < 10*time.Second {
		step = 100 * time.Millisecond
	}
	return strconv.FormatFloat(float64(d.Round(step).Milliseconds())/1000, 'f', -1, 64) + " s"
}
