package stage

import (
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
)

const maxOutput = 1 << 20 // kept of the start of each stream, and as much again of its end

// output is one stream of a client. It keeps the start and the end of what is written to it.
type output struct {
	pipe    *os.File    // nil if the client does not write to the stage
	echo    *os.File    // gets a copy at once; it may be nil
	echoing atomic.Bool // a write to echo is under way

	mu         sync.Mutex
	start, end []byte
}

// open returns the file that the client is to write to. With a pipe of our own, the client's end is known at once even if a
// child of its own keeps that open.
func (o *output) open() (writer *os.File, err error) {
	o.pipe, writer, err = os.Pipe()
	return writer, err
}

func (o *output) Write(p []byte) (int, error) {
	o.keep(p)
	if o.echo != nil {
		o.echoing.Store(true)
		_, _ = o.echo.Write(p) // a reader that has gone is no reason to stop the run
		o.echoing.Store(false)
	}
	return len(p), nil
}

func (o *output) keep(p []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n := min(len(p), maxOutput-len(o.start))
	o.start = append(o.start, p[:n]...)
	o.end = append(o.end, p[n:]...)
	o.end = o.end[max(len(o.end)-maxOutput, 0):]
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.start) + string(o.end)
}

// Lines returns the lines of a client's output that are not blank.
func Lines(text string) []string {
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	return slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
}

// lastWords returns the end of each stream. There are enough lines for an error's message to be among them, above its stack.
func lastWords(secrets *secret.Set, streams ...*output) []string {
	const most = 20
	var words []string
	for _, stream := range streams {
		lines := Lines(secrets.Mask(human.WithoutEscapes(stream.String()))) // before clipping, which could split a secret
		for _, line := range lines[max(len(lines)-most, 0):] {
			words = append(words, human.Clip(line, 300))
		}
	}
	return words
}
