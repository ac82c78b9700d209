package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Every file has this time, so the same source gives the same archives.
var modified = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

type file struct {
	path       string
	content    []byte
	executable bool
}

func (f file) mode() fs.FileMode {
	if f.executable {
		return 0o755
	}
	return 0o644
}

// under returns the files as they lie in a folder.
func under(folder string, files ...file) []file {
	var moved []file
	for _, f := range files {
		f.path = folder + "/" + f.path
		moved = append(moved, f)
	}
	return moved
}

// archive is a zip file or a gzipped tar file, as its name says.
type archive struct {
	name  string
	files []file
}

func (a archive) save(dist string) error {
	write := a.writeTar
	if extension := filepath.Ext(a.name); extension == ".zip" || extension == ".whl" {
		write = a.writeZip
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dist, a.name), content.Bytes(), 0o666)
}

func (a archive) writeTar(out io.Writer) error {
	compressed := gzip.NewWriter(out)
	w := tar.NewWriter(compressed)
	for _, f := range a.files {
		if err := w.WriteHeader(&tar.Header{Name: f.path, Size: int64(len(f.content)), Mode: int64(f.mode()), ModTime: modified}); err != nil {
			return err
		}
		if _, err := w.Write(f.content); err != nil {
			return err
		}
	}
	return errors.Join(w.Close(), compressed.Close())
}

// writeZip puts each file's sizes before its content, where strict readers of wheels look for them.
func (a archive) writeZip(out io.Writer) error {
	w := zip.NewWriter(out)
	for _, f := range a.files {
		var compressed bytes.Buffer
		deflate, _ := flate.NewWriter(&compressed, flate.DefaultCompression) // only a wrong level fails
		_, err := deflate.Write(f.content)
		if err := errors.Join(err, deflate.Close()); err != nil {
			return err
		}
		header := &zip.FileHeader{
			Name: f.path, Method: zip.Deflate, ReaderVersion: 20, CRC32: crc32.ChecksumIEEE(f.content),
			CompressedSize64: uint64(compressed.Len()), UncompressedSize64: uint64(len(f.content)),
		}
		header.SetMode(f.mode())
		header.SetModTime(modified) //nolint:staticcheck // CreateRaw does not read Modified
		entry, err := w.CreateRaw(header)
		if err != nil {
			return err
		}
		if _, err := compressed.WriteTo(entry); err != nil {
			return err
		}
	}
	return w.Close()
}
