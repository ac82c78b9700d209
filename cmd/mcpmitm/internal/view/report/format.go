package report

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/export"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Options are what a format needs beside the report.
type Options struct {
	Colour bool
	FailOn wire.Severity // empty for never
}

// Format is one way to write a report.
type Format struct {
	Name       string
	extensions []string
	// write may leave errors of w unchecked: the Flush that follows returns them.
	write func(w *bufio.Writer, r *Report, o Options) error
	// export stands in place of write for a format that holds the traffic of the report's recordings.
	export func(w io.Writer, version string, recordings []export.Recording) error
}

var formats = []Format{
	{Name: "text", extensions: []string{".txt", ".text", ".log"}, write: writeText},
	{Name: "json", extensions: []string{".json"}, write: writeJSON},
	{Name: "junit", extensions: []string{".xml", ".junit"}, write: writeJUnit},
	{Name: "sarif", extensions: []string{".sarif", ".sarif.json"}, write: writeSARIF},
	{Name: "html", extensions: []string{".html", ".htm"}, write: writeHTML},
	{Name: "markdown", extensions: []string{".md", ".markdown"}, write: writeMarkdown},
	{Name: "csv", extensions: []string{".csv"}, write: writeCSV},
	{Name: "har", extensions: []string{".har"}, export: export.HAR},
	{Name: "otlp", extensions: []string{".otlp.json", ".otlp"}, export: export.OTLP},
}

// FormatNames lists the formats that show a report.
func FormatNames() []string {
	var names []string
	for _, f := range formats {
		if f.write != nil {
			names = append(names, f.Name)
		}
	}
	return names
}

// Choices names every format, also those that hold the traffic in place of the report.
func Choices() string {
	var names []string
	for _, f := range formats {
		names = append(names, f.Name)
	}
	return strings.Join(names, ", ")
}

// FormatNamed finds a format by its name or its extension, in any letter case.
func FormatNamed(name string) (Format, error) {
	for _, f := range formats {
		if lower := strings.ToLower(name); lower == f.Name || slices.Contains(f.extensions, "."+lower) {
			return f, nil
		}
	}
	return Format{}, flagerr.Errorf("format", "unknown --format %q; use one of %s", name, Choices())
}

// FormatOf finds the format that a file's name asks for.
func FormatOf(path string) (Format, error) {
	name := strings.TrimSuffix(strings.ToLower(filepath.Base(path)), ".gz")
	var best Format
	var longest int
	var usual []string
	for _, f := range formats {
		usual = append(usual, f.extensions[0])
		for _, extension := range f.extensions {
			if strings.HasSuffix(name, extension) && len(extension) > longest {
				best, longest = f, len(extension)
			}
		}
	}
	if longest == 0 {
		return best, fmt.Errorf("cannot tell a format from the name %s; add --format, or end it in one of %s",
			path, strings.Join(usual, " "))
	}
	return best, nil
}

// NeedsRecording reports whether the format holds the traffic, which only a recording has.
func (f Format) NeedsRecording() bool { return f.export != nil }

// Write writes the report to w.
func (f Format) Write(w io.Writer, r *Report, o Options) error {
	buffered := bufio.NewWriter(w)
	var err error
	if f.export != nil {
		err = f.writeTraffic(buffered, r)
	} else {
		err = f.write(buffered, r, o)
	}
	if err != nil {
		return err
	}
	return buffered.Flush()
}

// Save writes the report to a file, which is compressed if its name ends in .gz.
func (f Format) Save(path string, r *Report, o Options) error {
	if err := f.canWrite(r); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(Compress(file, path, func(w io.Writer) error { return f.Write(w, r, o) }), file.Close())
}

// Compress calls write with w, or if name ends in .gz with a writer that compresses into w.
func Compress(w io.Writer, name string, write func(io.Writer) error) error {
	if !strings.EqualFold(filepath.Ext(name), ".gz") {
		return write(w)
	}
	compressed := gzip.NewWriter(w)
	if err := write(compressed); err != nil {
		return err
	}
	return compressed.Close()
}
