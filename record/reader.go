package record

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/textfile"
)

// ErrDamaged marks the error for one bad line. Reading can go on after it.
var ErrDamaged = errors.New("damaged line")

// maxHeader stops the search for the end of the first line in a file of another kind.
const maxHeader = 4 << 20

// Reader streams the events of a recording.
type Reader struct {
	Header Header

	name    string
	in      *bufio.Reader
	file    io.Closer
	pending strings.Builder // the part of a line that has been read so far
	lines   int             // how many have ended
	offset  int64           // of the first byte after the last line returned
	start   int64           // of that line
	lineNo  int             // of that line, from 1
	seq     int64
	time    time.Time
	broken  bool // the compressed stream stops short
	parts   parts
	kept    *keptText // nil unless KeepText was called
}

// Open opens a recording, or standard input for "-". A recording in parts is read as one, from the oldest part that is left.
// The path of an earlier part opens that part alone.
func Open(path string) (*Reader, error) {
	if path == "-" {
		return NewReader(os.Stdin, "standard input")
	}
	r, err := openFile(path)
	if err != nil {
		return nil, err
	}
	return oldestPart(r), nil
}

func openFile(path string) (*Reader, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; mcpmitm ls lists the recordings", path, cause(err))
	}
	r, err := NewReader(f, path)
	if err != nil {
		f.Close()
		return nil, err
	}
	r.file = f
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		r.parts = parts{path: path, number: max(r.Header.Part, 1), info: info}
	}
	return r, nil
}

// NewReader reads a recording's header from in. The name is for error messages.
func NewReader(in io.Reader, name string) (*Reader, error) {
	text, err := textfile.NewReader(in)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, cause(err))
	}
	r := &Reader{name: name, in: text}
	line, _, err := r.line(maxHeader)
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s is empty; make a recording with mcpmitm --record FILE -- SERVER", name)
	}
	if err != nil {
		return nil, err
	}
	r.pending.Reset()
	if problem := decodeHeader(line, &r.Header); problem != "" {
		return nil, fmt.Errorf("%s %s", name, problem)
	}
	r.time = r.Header.Time
	return r, nil
}

// Next returns the next event, which is the caller's to keep, or io.EOF after the last whole line. If the file has grown
// since, a later call goes on from there. An event with no seq or time takes it from the one before.
func (r *Reader) Next() (*Event, error) {
	e := new(Event)
	if err := r.next(e); err != nil {
		return nil, err
	}
	return e, nil
}

func (r *Reader) nextInFile(e *Event) error {
	for {
		line, ended, err := r.line(0)
		if err != nil {
			return err
		}
		r.lineNo = r.lines
		err = decode(line, e)
		switch {
		case err != nil && !ended:
			return io.EOF
		case err != nil:
			return fmt.Errorf("%s:%d: %w: %w; mend or delete line %[2]d", r.name, r.lines, ErrDamaged, err)
		case !ended:
			r.pending.Reset()
			r.lineNo++
		}
		if e.Seq == 0 {
			e.Seq = r.seq + 1
		}
		if e.Time.IsZero() {
			e.Time = r.time
		}
		r.seq, r.time = e.Seq, e.Time
		if known(e.Type) {
			return nil
		}
	}
}

// line returns the next line that is not blank. One that has not ended stays pending.
func (r *Reader) line(limit int) (line string, ended bool, err error) {
	for {
		if r.pending.Len() == 0 {
			r.start = r.offset
		}
		chunk, err := r.in.ReadSlice('\n')
		r.offset += int64(len(chunk))
		if r.kept != nil {
			r.kept.write(chunk)
		}
		if r.pending.Len() > 0 {
			r.pending.Grow(len(chunk)) // doubles, where append would copy a long line dozens of times
		}
		r.pending.Write(chunk)
		line = r.pending.String()
		blank := trimSpace(line) == ""
		switch {
		case err == nil:
			r.lines++
			r.pending.Reset()
			if !blank {
				return line, true, nil
			}
		case errors.Is(err, bufio.ErrBufferFull):
			if limit > 0 && len(line) > limit {
				return line, false, nil
			}
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			r.broken = errors.Is(err, io.ErrUnexpectedEOF)
			if blank {
				return "", false, io.EOF
			}
			return line, false, nil
		default:
			return "", false, fmt.Errorf("cannot read %s after line %d: %w", r.name, r.lines, cause(err))
		}
	}
}

// Span returns where in the file's text the line of the event that Next last returned starts and ends. The text of
// a recording in parts is that of its files, one after another.
func (r *Reader) Span() (start, end int64) { return r.start, r.offset }

// Ready reports whether a whole line is at hand, so that Next will not wait for a pipe.
func (r *Reader) Ready() bool {
	buffered, _ := r.in.Peek(r.in.Buffered())
	return bytes.IndexByte(buffered, '\n') >= 0
}

// CutShort returns, after io.EOF, a sentence saying that the file stops in the middle of a line, or else "".
func (r *Reader) CutShort() string {
	if !r.broken && strings.TrimLeft(r.pending.String(), jsonSpace) == "" {
		return ""
	}
	return fmt.Sprintf("%s is cut short in line %d; the lines before it were read", r.name, r.lines+1)
}

// Close closes the file that Open opened.
func (r *Reader) Close() error {
	if r.kept != nil {
		r.kept.close(r.file)
	}
	if r.file == nil {
		return nil
	}
	if r.parts.following != nil {
		r.parts.following.Close()
	}
	return r.file.Close()
}

// cause drops the operation and path from a file's error, for messages that name the file themselves.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
