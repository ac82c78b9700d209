package record

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
)

// keptText is the text of the files that a Reader has been through, for reading a line again.
type keptText struct {
	pieces []piece       // in the order of the text
	copy   *bufio.Writer // to the last piece, if that is a copy
	err    error         // why some of the text could not be kept

	in     *bufio.Reader // lines are mostly asked for in order
	offset int64         // of its next byte
	piece  *os.File      // that it reads
}

// piece is a file that holds the text from some offset on.
type piece struct {
	start     int64
	file      *os.File
	temporary bool
}

// KeepText lets EventAt return the events that are read from now on. A plain file stays open until Close, so it may be renamed or
// removed. The text of a compressed or re-encoded one is copied to a temporary file.
//
// Deprecated: Only mcpmitm's own packages need this.
func (r *Reader) KeepText() {
	r.kept = &keptText{in: bufio.NewReaderSize(nil, 16<<10)}
	r.kept.add(r.file, 0, r.offset)
}

// EventAt reads an event again, given the start of its Span. Its seq and time are zero if its line has none.
//
// Deprecated: Only mcpmitm's own packages need this.
func (r *Reader) EventAt(start int64) (*Event, error) {
	line, err := r.kept.lineAt(start)
	if err != nil {
		return nil, cause(err)
	}
	return Decode(line)
}

// add goes on to the next file, whose text begins at start and has been read up to offset.
func (k *keptText) add(next io.Closer, start, offset int64) {
	k.flush()
	k.copy = nil
	if file, ok := next.(*os.File); ok && isPlain(file) {
		k.pieces = append(k.pieces, piece{start: start, file: file})
		return
	}
	file, err := os.CreateTemp("", "mcpmitm-text-")
	if err != nil {
		k.err = fmt.Errorf("cannot make a temporary file in %s: %s; set TMPDIR", os.TempDir(), cause(err).Error())
		return
	}
	_ = os.Remove(file.Name()) // so that nothing is left if the program is killed; Windows refuses, and close tries again
	k.pieces = append(k.pieces, piece{start: offset, file: file, temporary: true})
	k.copy = bufio.NewWriterSize(file, 64<<10)
}

// isPlain reports whether a recording's bytes are its text.
func isPlain(file *os.File) bool {
	var first [1]byte
	_, err := file.ReadAt(first[:], 0)
	return err == nil && first[0] == '{'
}

// write is given all the text that is read.
func (k *keptText) write(text []byte) {
	if k.copy != nil {
		_, _ = k.copy.Write(text) // flush gets the error
	}
}

func (k *keptText) flush() {
	if k.copy != nil {
		k.err = cmp.Or(k.err, k.copy.Flush())
	}
}

func (k *keptText) holds(file io.Closer) bool {
	return slices.ContainsFunc(k.pieces, func(p piece) bool { return p.file == file })
}

func (k *keptText) lineAt(start int64) (string, error) {
	k.flush()
	if k.err != nil {
		return "", k.err
	}
	after, _ := slices.BinarySearchFunc(k.pieces, start+1, func(p piece, offset int64) int { return cmp.Compare(p.start, offset) })
	p := k.pieces[max(after-1, 0)]
	if ahead := start - k.offset; p.file == k.piece && ahead >= 0 && ahead <= int64(k.in.Buffered()) {
		_, _ = k.in.Discard(int(ahead)) // they are at hand
	} else {
		k.piece = p.file
		k.in.Reset(io.NewSectionReader(p.file, start-p.start, math.MaxInt64))
	}
	line, err := k.in.ReadString('\n')
	k.offset = start + int64(len(line))
	if errors.Is(err, io.EOF) {
		return line, nil
	}
	return line, err
}

// close leaves the file that the Reader is at to the Reader.
func (k *keptText) close(current io.Closer) {
	for _, p := range k.pieces {
		if p.file != current {
			p.file.Close()
		}
		if p.temporary {
			_ = os.Remove(p.file.Name()) // it has gone already, except on Windows
		}
	}
}
