// Package textfile reads the files that users give as UTF-8 text, however their editor or shell saved them.
package textfile

import (
	"bufio"
	"compress/gzip"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

const bufferSize = 64 << 10

// NewReader returns the UTF-8 text of a file that may be compressed with gzip, start with a byte order mark or be in UTF-16.
func NewReader(in io.Reader) (*bufio.Reader, error) {
	text := bufio.NewReaderSize(in, bufferSize)
	start, err := text.Peek(3)
	switch {
	case len(start) < 3 && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return nil, err
	case strings.HasPrefix(string(start), "\x1f\x8b"):
		inflated, err := gzip.NewReader(text)
		if err != nil {
			return nil, err
		}
		return NewReader(inflated)
	case strings.HasPrefix(string(start), "\xff\xfe"), strings.HasPrefix(string(start), "\xfe\xff"):
		return NewReader(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(text))
	case string(start) == "\ufeff":
		_, err = text.Discard(3)
		return text, err
	}
	return text, nil
}
