package wrap

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/atomicfile"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
)

// Save replaces the file in one step, so that a client never reads half of it. A symbolic link is followed, and the file
// keeps its permissions and its owner.
func (c *Change) Save() error {
	path, err := filepath.EvalSymlinks(c.Path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, so it cannot be edited; --dry-run shows the change", c.Path)
	}
	f, err := atomicfile.Create(path)
	if err != nil {
		return fmt.Errorf("%s is unchanged, because its folder cannot be written to: %w", c.Path, err)
	}
	defer f.Discard()
	_, err = io.WriteString(f, c.New)
	if err := errors.Join(err, keepOwner(f.File, info), f.Chmod(info.Mode()), f.Sync()); err != nil {
		return fmt.Errorf("%s is unchanged: %w", c.Path, err)
	}
	// Clients write to these files while they run.
	if now, err := os.ReadFile(path); err != nil || string(now) != c.Old {
		return fmt.Errorf("another program has just changed %s, so it was left alone; run the command again", c.Path)
	}
	if err := f.Commit(); err != nil {
		return fmt.Errorf("%s is unchanged: %w", c.Path, err)
	}
	return nil
}

// Diff returns the changed lines, safe for a terminal. It masks their credentials, and leaves out the lines around them,
// which often hold secrets.
func (c *Change) Diff() []string {
	var lines []string
	number, adjoins := 0, false
	for line := range strings.Lines(string(diff.Diff("", c.before.shown(), "", c.after.shown()))) {
		switch {
		case line[0] == '@':
			_, _ = fmt.Sscanf(line, "@@ -%d", &number) // the library wrote it
		case number == 0 || line[0] == '\\': // the heading, or a remark on the last line
		case line[0] == ' ':
			number++
			adjoins = false
		default:
			if !adjoins {
				lines = append(lines, fmt.Sprintf("@@ %s:%d", human.Printable(c.Path), number))
				adjoins = true
			}
			if line[0] == '-' {
				number++
			}
			pieces := strings.Split(strings.ReplaceAll(strings.TrimSuffix(line[1:], "\n"), "\t", "    "), `\n`)
			for i, piece := range pieces {
				pieces[i] = secret.MaskCommand([]string{piece})[0]
			}
			lines = append(lines, line[:1]+human.Printable(c.secrets.Mask(strings.Join(pieces, `\n`))))
		}
	}
	return lines
}
