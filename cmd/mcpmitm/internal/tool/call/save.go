package call

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/content"
	"github.com/mcpmitm/mcpmitm/internal/human"
)

// file describes the data of an image, a sound or a blob, and saves it if there is a folder for that.
func (p *Printer) file(block content.Block) string {
	kind := string(block.Kind)
	uri, mimeType := block.URI, block.MIMEType
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(block.Value, "=\r\n"))
	if err != nil {
		if p.Folder != "" {
			p.err = cmp.Or(p.err, fmt.Errorf("the %s cannot be saved, because its data is not base64", kind))
		}
		return label(kind, uri, mimeType, "not base64")
	}
	size := human.Count(len(data), "byte")
	if p.Folder == "" {
		p.unsaved++
		return label(kind, uri, mimeType, size)
	}
	path, err := save(p.Folder, kind, block.Extension, data)
	if err != nil {
		p.err = cmp.Or(p.err, fmt.Errorf("cannot save the %s: %w", kind, err))
		return label(kind, uri, mimeType, size)
	}
	if p.JSON {
		p.Log.Info().Str("file", path).Msgf("saved %s", path)
	}
	return label(kind, uri, mimeType, size, "saved as "+path)
}

// save writes a new file, such as image-1.png. No part of its name is the server's, and it replaces nothing.
func save(folder, kind, extension string, data []byte) (string, error) {
	for n := 1; ; n++ {
		path := filepath.Join(folder, fmt.Sprint(kind, "-", n, extension))
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return "", err
		}
		_, err = file.Write(data)
		return path, cmp.Or(err, file.Close())
	}
}
