package crash

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// TellingLine returns the line of a program's output that best says how it ended, or "".
func TellingLine(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	telling := human.WithoutEscapes(lines[len(lines)-1])
	inProperties := false // Node lists those of an error in braces, after its stack
	inTraceback := false  // Python's quotes the source, and ends with the exception
	for _, line := range lines {
		line = human.WithoutEscapes(line)
		lower := strings.ToLower(line)
		switch {
		case strings.HasPrefix(line, "Traceback (most recent call last)"):
			inTraceback = true
		case inTraceback && strings.HasPrefix(line, " "):
		case inTraceback:
			telling, inTraceback = line, false
		case strings.HasPrefix(strings.TrimSpace(line), "at "):
			inProperties = inProperties || strings.HasSuffix(line, " {")
		case line == "}":
			inProperties = false
		case inProperties && !strings.Contains(line, "[cause]"):
		case strings.Contains(lower, "error") || strings.Contains(lower, "fail"):
			telling = line
		}
	}
	return human.Clip(strings.Trim(telling, " \t|"), 160)
}
