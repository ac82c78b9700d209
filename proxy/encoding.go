package proxy

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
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
	if b, err := br.Peek(2); err == nil && b[0]&15 == 8 && (int(b[0])<<8|int(b[1]))%31 == 0 {
		return zlib.NewReader(br)
	}
	return flate.NewReader(br), nil
}

func codingOf(h http.Header) string {
	switch coding := strings.ToLower(strings.TrimSpace(strings.Join(h["Content-Encoding"], ","))); coding {
	case "identity":
		return ""
	case "x-gzip":
		return "gzip"
	default:
		return coding
	}
}

func decoded(r io.Reader, coding string) (io.ReadCloser, error) {
	open, known := decoders[coding]
	if !known {
		return nil, fmt.Errorf("unknown content coding %q", coding)
	}
	return open(r)
}

// inflate returns a body's content and its size. If the content cannot be had within the limit, it is empty, and the
// size is as much as is known.
func inflate(body string, h http.Header, limit int64) (string, int64) {
	coding := codingOf(h)
	if coding == "" || body == "" {
		return body, int64(len(body))
	}
	r, err := decoded(strings.NewReader(body), coding)
	if err != nil {
		return "", int64(len(body))
	}
	defer r.Close()
	content, rest, err := readUpTo(r, -1, limit)
	if err != nil {
		return "", int64(len(body))
	}
	if rest != nil {
		return "", int64(len(content))
	}
	return content, int64(len(content))
}
