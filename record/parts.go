package record

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The newest part of a recording has the recording's own name. An earlier one has its number added: run.jsonl.1.

func partPath(path string, part int) string { return path + "." + strconv.Itoa(part) }

// wholePath undoes partPath, and leaves any other path as it is.
func wholePath(path string) string {
	stem := strings.TrimRight(path, "0123456789")
	if stem == path || !strings.HasSuffix(stem, ".") {
		return path
	}
	return strings.TrimSuffix(stem, ".")
}

// parts is where a Reader stands among the files of a recording.
type parts struct {
	path      string      // of the newest; empty unless the Reader was opened on a plain file
	number    int         // of the one being read
	info      os.FileInfo // of the same
	following *Reader     // the next one, once it has been found
	readUpTo  int64       // during a recap, the last seq of the part before
}

// oldestPart returns a reader of the first of the parts that lead up to newest without a break, and closes the others.
func oldestPart(newest *Reader) *Reader {
	oldest := newest
	for {
		earlier := oldest.openPart(oldest.parts.number - 1)
		if earlier == nil {
			return oldest
		}
		oldest.Close()
		oldest = earlier
	}
}

// openPart returns nil unless the recording has an earlier part of that number.
func (r *Reader) openPart(number int) *Reader {
	if number < 1 {
		return nil
	}
	part := r.openRelated(partPath(r.parts.path, number))
	if part != nil && part.parts.number != number {
		part.Close()
		return nil
	}
	return part
}

// openRelated returns nil unless the file is a part of the same recording.
func (r *Reader) openRelated(path string) *Reader {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || os.SameFile(info, r.parts.info) {
		return nil
	}
	part, err := openFile(path)
	if err != nil {
		return nil
	}
	if !part.Header.Time.Equal(r.Header.Time) {
		part.Close()
		return nil
	}
	part.parts.path = r.parts.path
	return part
}

// openFollowing returns the part after the one being read, or nil if there is none yet.
func (r *Reader) openFollowing() *Reader {
	// The newest is opened first, so that a part which is set aside meanwhile is not passed over.
	newest := r.openRelated(r.parts.path)
	if newest == nil {
		return nil
	}
	if newest.parts.number <= r.parts.number {
		newest.Close()
		return nil
	}
	if next := r.openPart(r.parts.number + 1); next != nil {
		newest.Close()
		return next
	}
	return newest
}

// next reads an event from whichever part has it.
func (r *Reader) next(e *Event) error {
	for {
		err := r.nextInFile(e)
		switch {
		case errors.Is(err, io.EOF) && r.advance():
		case err != nil:
			return err
		case r.parts.readUpTo == 0:
			return nil
		case e.Type == wire.EventGap: // it ends the recap, and counts events that may have been read already
			e.Size = e.Seq - r.parts.readUpTo
			r.parts.readUpTo = 0
			if e.Size > 0 {
				return nil
			}
		case e.Seq > r.parts.readUpTo:
			return nil
		}
	}
}

// advance reports, at the end of a file, whether there may be more to read.
func (r *Reader) advance() bool {
	if r.parts.path == "" {
		return false
	}
	next := r.parts.following
	if next == nil {
		// This file is read once more first, since it may have grown before it was set aside.
		r.parts.following = r.openFollowing()
		return r.parts.following != nil
	}
	next.parts.readUpTo = r.seq
	next.offset += r.offset
	if r.kept == nil || !r.kept.holds(r.file) {
		r.file.Close()
	}
	if r.kept != nil {
		r.kept.add(next.file, r.offset, next.offset)
	}
	r.name, r.in, r.file, r.parts = next.name, next.in, next.file, next.parts
	r.lines, r.offset, r.broken = next.lines, next.offset, false
	r.pending.Reset()
	return true
}
