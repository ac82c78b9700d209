package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/procgroup"
)

const program = "./cmd/mcpmitm"

// build is the program for one platform.
type build struct {
	platform
	binary, notices file
}

func (p platform) build(version string) (build, error) {
	b := build{platform: p, binary: file{path: "mcpmitm", executable: true}, notices: file{path: "NOTICES"}}
	if p.goos == "windows" {
		b.binary.path += ".exe"
	}
	folder, err := os.MkdirTemp("", "mcpmitm-release-")
	if err != nil {
		return b, err
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, b.binary.path)
	if _, err := p.goCommand("build", "-trimpath", "-buildvcs=auto", "-ldflags=-s -w -X main.version="+version, "-o", path, program); err != nil {
		return b, err
	}
	if b.binary.content, err = os.ReadFile(path); err != nil {
		return b, err
	}
	b.notices.content, err = p.notices()
	return b, err
}

func (p platform) goCommand(args ...string) (string, error) {
	cmd := procgroup.Command(context.Background(), "", append([]string{"go"}, args...)...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.goos, "GOARCH="+p.goarch)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s for %s: %w", args[0], p, err)
	}
	return strings.TrimSpace(string(out)), nil
}

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)`)

// notices gathers the licences of what is linked in, which ask to be passed on with the program.
func (p platform) notices() ([]byte, error) {
	goroot, err := p.goCommand("env", "GOROOT")
	if err != nil {
		return nil, err
	}
	listed, err := p.goCommand("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}", program)
	if err != nil {
		return nil, err
	}
	modules := slices.Compact(slices.Sorted(strings.SplitSeq(listed, "\n")))
	text := []byte("mcpmitm is built with Go and these modules. The source of each is at its path.\n")
	for _, module := range append([]string{"Go (https://go.dev/LICENSE)\t" + goroot}, modules...) {
		name, folder, _ := strings.Cut(module, "\t")
		text = fmt.Appendf(text, "\n== %s\n\n", name)
		entries, err := os.ReadDir(folder)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || !licenceName.MatchString(entry.Name()) {
				continue
			}
			licence, err := os.ReadFile(filepath.Join(folder, entry.Name()))
			if err != nil {
				return nil, err
			}
			text = append(text, licence...)
		}
	}
	return text, nil
}
