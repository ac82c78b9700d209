package httpbody

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// decoders has the content codings that can be read. Each gives up a flushed event without waiting for more input.
var decoders = map[string]func(io.Reader) (io.ReadCloser, error){
	"":        func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(r), nil },
	"gzip":    func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) },
	"deflate": inflater,
	"br":      func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(brotli.NewReader(r)), nil },
	"zstd": func(r io.Reader) (io.ReadCloser, error) {
		d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8<<20))
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	},
}

// inflater reads "deflate", which the standard wraps in zlib and some servers do not.
func inflater(r io.Reader) (io.ReadCloser, error) {
	br := bufio.NewReader(r)
	head, err := br.Peek(2)
	if err == nil && isZlibHeader(head) {
		return zlib.NewReader(br)
	}
	return flate.NewReader(br), nil
}

// isZlibHeader reports whether two bytes name zlib's one method and pass its check, that they make a multiple of 31.
func isZlibHeader(head []byte) bool { return head[0]&15 == 8 && binary.BigEndian.Uint16(head)%31 == 0 }

// Coding names the content coding of a body. It is empty if there is none.
func Coding(h http.Header) string {
	switch coding := strings.ToLower(strings.TrimSpace(strings.Join(h["Content-Encoding"], ","))); coding {
	case "identity":
		return ""
	case "x-gzip":
		return "gzip"
	default:
		return coding
	}
}

// CanDecode reports whether Decode knows a coding.
func CanDecode(coding string) bool { return decoders[coding] != nil }

// Decode returns a reader of a body's content.
func Decode(r io.Reader, coding string) (io.ReadCloser, error) {
	open, known := decoders[coding]
	if !known {
		return nil, fmt.Errorf("unknown content coding %q", coding)
	}
	return open(r)
}

// Content decodes what ReadUpTo returned for a body of the declared length; more says that there was a rest. If the content is
// over the limit or cannot be decoded, it is empty, and unread is as much of its size as is known.
func Content(body string, more bool, length int64, h http.Header, limit int64) (content string, unread int64) {
	size, coding := int64(len(body)), Coding(h)
	if more {
		return "", max(length, size)
	}
	if coding == "" || body == "" {
		return body, 0
	}
	r, err := Decode(strings.NewReader(body), coding)
	if err != nil {
		return "", size
	}
	defer r.Close()
	content, rest, err := ReadUpTo(r, -1, limit)
	if err != nil {
		return "", size
	}
	if rest != nil {
		return "", int64(len(content))
	}
	return content, 0
}
