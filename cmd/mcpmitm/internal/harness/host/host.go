// Package host starts other people's agents from a small file of data. A host gets a throw-away home and a bare environment,
// so it knows one server and one model, and nothing of the user's settings or keys.
package host

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/internal/textfile"
)

//go:embed shipped/*.yaml
var shipped embed.FS

// Machine is what a host may use of the computer that it runs on.
type Machine struct {
	Environ []string // the user's environment, of which a host gets only what finds and starts programs
	Cache   string   // a folder for compiled code, which speeds up later runs; it may be empty
}

// Host is an agent that is installed and can be started.
type Host struct {
	Name string

	description
	machine Machine
	path    string // of the program
}

// Names lists the hosts that ship with the program.
func Names() []string {
	files, _ := shipped.ReadDir("shipped") // it is embedded
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = strings.TrimSuffix(file.Name(), ".yaml")
	}
	return names
}

// Find returns the shipped host of a name, or the one that a file describes. It fails if the host cannot be started here.
func Find(nameOrFile string, machine Machine) (*Host, error) {
	text, err := readDescription(nameOrFile)
	if err != nil {
		return nil, err
	}
	h := &Host{Name: strings.TrimSuffix(filepath.Base(nameOrFile), filepath.Ext(nameOrFile)), machine: machine}
	h.description, err = parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", nameOrFile, err)
	}
	if err := h.checkAlone(); err != nil {
		return nil, err
	}
	h.path, err = h.findProgram(filepath.Dir(nameOrFile))
	if err != nil {
		return nil, err
	}
	return h, nil
}

// checkAlone fails if the host would read settings that a throw-away home cannot keep from it.
func (h *Host) checkAlone() error {
	const danger = "%s would obey %s, which may give it other servers or a real model; %s"
	for _, file := range h.SystemFiles {
		if _, err := os.Stat(file); err == nil {
			return fmt.Errorf(danger, h.Name, file, "run it in a container")
		}
	}
	if _, err := procgroup.LookPathIn("git", h.machine.searchPath(), ""); err == nil {
		return nil
	}
	dir, err := filepath.Abs(os.TempDir())
	if err != nil {
		return err
	}
	for below := ""; dir != below; dir, below = filepath.Dir(dir), dir {
		for _, name := range h.WithoutGit {
			file := filepath.Join(dir, name)
			if _, err := os.Stat(file); err == nil {
				return fmt.Errorf(danger, h.Name, file, "install git, which keeps it to its own folder")
			}
		}
	}
	return nil
}

func readDescription(nameOrFile string) ([]byte, error) {
	text, err := shipped.ReadFile("shipped/" + nameOrFile + ".yaml")
	if err == nil {
		return text, nil
	}
	file, err := os.Open(nameOrFile)
	if errors.Is(err, fs.ErrNotExist) {
		remedy := human.DidYouMean(nameOrFile, Names())
		if remedy == "" {
			remedy = "; give " + strings.Join(Names(), ", ") + " or the path of a host's file"
		}
		return nil, fmt.Errorf("unknown host %q%s", nameOrFile, remedy)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoded, err := textfile.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", nameOrFile, err)
	}
	return io.ReadAll(decoded)
}

// findProgram returns an absolute path, since a host starts in a folder of its own. A relative one starts from dir.
func (h *Host) findProgram(dir string) (string, error) {
	program := h.Program
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = dir + "/" + program
	}
	if strings.Contains(program, "/") {
		if err := procgroup.CheckStart(program); err != nil {
			return "", fmt.Errorf("the program of %s: %w", h.Name, err)
		}
	}
	path, err := procgroup.LookPathIn(program, h.machine.searchPath(), "")
	if err == nil {
		return filepath.Abs(path)
	}
	if h.Install != "" {
		return "", fmt.Errorf("cannot find the program %s on PATH; install it with: %s", program, h.Install)
	}
	return "", fmt.Errorf("cannot find the program of %s: %w", h.Name, err)
}
