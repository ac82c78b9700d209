//go:build unix

package doctor_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/creack/pty"
)

// inAClone returns a home whose current folder is a project with the server "notes", which leaves a mark when it starts.
func inAClone(t *testing.T) home {
	h := newHome(t)
	h.work = filepath.Join(h.dir, "clone")
	h.write("clone/.mcp.json", `{"mcpServers": {"notes": {"command": "sh", "args": ["-c", ": >mark; exec serve"]}}}`)
	return h
}

func (h home) expectMark(want bool) {
	h.Helper()
	if _, err := os.Stat(filepath.Join(h.work, "mark")); (err == nil) != want {
		h.Fatalf("the mark should exist: %t; got %v", want, err)
	}
}

func TestAProjectsServerStartsOnlyIfItsFileIsNamed(t *testing.T) {
	h := inAClone(t)
	h.write("clone/mcpmitm.yaml", "format: text\noutput: mark\n")
	h.contains(h.doctor(2).Stdout, "skip  notes", "run mcpmitm doctor "+h.work+"/.mcp.json notes")

	h.write(".codex/config.toml", "[mcp_servers.notes]\ncommand = 'serve'\n")
	h.contains(h.doctor(0, "notes").Stdout, "pass  notes", "skip  notes")
	h.expectMark(false)

	h.contains(h.doctor(0, ".mcp.json", "notes").Stdout, "servers: 1 of 1 passed")
	h.expectMark(true)
}

func TestAProjectsFileThatIsADeviceIsNotRead(t *testing.T) {
	h := inAClone(t)
	path := filepath.Join(h.work, ".mcp.json")
	if err := errors.Join(os.Remove(path), os.Symlink(os.DevNull, path)); err != nil {
		t.Fatal(err)
	}
	h.contains(h.doctor(2).Stderr, "no client's configuration was found")
}

func TestAPersonIsAskedBeforeAProjectsServerStarts(t *testing.T) {
	h := inAClone(t)
	answer := func(line string) string {
		cmd := h.command()
		terminal, err := pty.Start(cmd)
		if err != nil {
			t.Fatal(err)
		}
		defer terminal.Close()
		if _, err := io.WriteString(terminal, line); err != nil {
			t.Fatal(err)
		}
		screen, _ := io.ReadAll(terminal) // a terminal ends with an error
		_ = cmd.Wait()                    // the screen has the outcome
		return string(screen)
	}
	h.contains(answer("\n"), "notes, in "+h.work, "[y/N]", "none tested")
	h.expectMark(false)
	h.contains(answer("y\n"), "1 of 1 passed")
	h.expectMark(true)
}
