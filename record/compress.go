package record

import (
	"compress/gzip"
	"io"
	"path/filepath"
	"strings"
)

// compressor writes gzip that can be read up to its last flush, even if the process is then killed.
type compressor struct {
	file    io.Writer
	stream  *gzip.Writer
	pending bool // something was written since the last flush
	ended   bool // no more events may come, so each flush leaves a whole file
}

// compressorFor returns nil unless w is a file whose name ends in .gz.
func compressorFor(w io.Writer) *compressor {
	file, ok := w.(interface{ Name() string })
	if !ok || !strings.EqualFold(filepath.Ext(file.Name()), ".gz") {
		return nil
	}
	stream, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // it refuses only a bad level
	return &compressor{file: w, stream: stream}
}

func (c *compressor) Write(p []byte) (int, error) {
	c.pending = true
	return c.stream.Write(p)
}

func (c *compressor) flush() error {
	if !c.pending {
		return nil
	}
	c.pending = false
	if !c.ended {
		return c.stream.Flush()
	}
	defer c.stream.Reset(c.file) // gzip allows one stream after another
	return c.stream.Close()
}
