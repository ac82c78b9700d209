// Package scenario reads scenario files: a seed and a list of faults, in YAML or JSON. A file is either wholly
// understood or refused, with the line and the remedy.
package scenario

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

const maxSize = 16 << 20

//go:embed shipped/*.yaml
var shipped embed.FS

// Scenario is what a scenario file says.
type Scenario struct {
	Seed   *uint64  // nil if the file sets none
	Faults []string // specs that mutate.Parse accepts
}

// Names lists the scenarios that are built in.
func Names() []string {
	entries, _ := shipped.ReadDir("shipped") // the folder is compiled in
	var names []string
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".yaml"))
	}
	return names
}

// Shipped returns the text of a built-in scenario.
func Shipped(name string) (string, bool) {
	data, err := shipped.ReadFile("shipped/" + strings.ToLower(name) + ".yaml")
	return string(data), err == nil
}

// Load reads a built-in scenario, or else a file. A name means the same in whatever folder the proxy is started.
func Load(nameOrPath string) (Scenario, error) {
	if text, ok := Shipped(nameOrPath); ok {
		return Parse(nameOrPath, []byte(text))
	}
	data, err := readFile(nameOrPath)
	if err == nil {
		return Parse(nameOrPath, data)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return Scenario{}, fmt.Errorf("cannot read scenario %s: %w", nameOrPath, err)
	}
	remedy := human.DidYouMean(nameOrPath, Names())
	if remedy == "" {
		remedy = "; give the path of a YAML or JSON file, or one of " + strings.Join(Names(), ", ")
	}
	return Scenario{}, fmt.Errorf("there is no scenario %q%s", nameOrPath, remedy)
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readAll(f)
}

func readAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	if len(data) > maxSize {
		return nil, errors.New("it is over 16 MiB; is it the right file?")
	}
	return data, err
}
