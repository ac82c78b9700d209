// Command release builds what a release is made of; scripts/package runs it from the top folder. Every package carries the
// binary, so installing one downloads nothing and runs no script.
package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/procgroup"
)

const (
	summary = "A man-in-the-middle proxy for the Model Context Protocol"
	licence = "MIT"
)

// platform has the names that Go, npm and Python give to one system.
type platform struct{ goos, goarch, npmOS, npmCPU, wheelTag string }

var platforms = []platform{
	{"linux", "amd64", "linux", "x64", "manylinux_2_17_x86_64.musllinux_1_1_x86_64"},
	{"linux", "arm64", "linux", "arm64", "manylinux_2_17_aarch64.musllinux_1_1_aarch64"},
	{"darwin", "amd64", "darwin", "x64", "macosx_12_0_x86_64"},
	{"darwin", "arm64", "darwin", "arm64", "macosx_12_0_arm64"},
	{"windows", "amd64", "win32", "x64", "win_amd64"},
	{"windows", "arm64", "win32", "arm64", "win_arm64"},
}

func (p platform) String() string { return p.goos + "/" + p.goarch }

// release is what all packages of one version share.
type release struct {
	version         version
	readme, licence file
	docs            []file
	repository      string // npm refuses a package from a workflow unless it names the workflow's repository
}

func main() {
	if err := run(os.Args[1:], cmp.Or(os.Getenv("DIST"), "dist")); err != nil {
		fmt.Fprintln(os.Stderr, "package:", err)
		os.Exit(2)
	}
}

func run(names []string, dist string) error {
	chosen, err := choosePlatforms(names)
	if err != nil {
		return err
	}
	described, _ := procgroup.Command(context.Background(), "", "git", "describe", "--tags", "--always", "--dirty").Output() // there may be no repository
	r, err := readRelease(os.DirFS("."), cmp.Or(os.Getenv("VERSION"), strings.TrimSpace(string(described)), "devel"))
	if err != nil {
		return err
	}
	r.repository = os.Getenv("REPOSITORY")
	if err := os.MkdirAll(dist, 0o777); err != nil {
		return err
	}
	packages := []archive{r.npmLauncher()}
	for _, p := range chosen {
		b, err := p.build(r.version.name)
		if err != nil {
			return err
		}
		packages = append(packages, r.plainArchive(b), r.npmBinary(b), r.wheel(b))
	}
	for _, a := range packages {
		if err := a.save(dist); err != nil {
			return err
		}
		fmt.Println(filepath.Join(dist, a.name))
	}
	return writeChecksums(dist, r.version)
}

func choosePlatforms(names []string) ([]platform, error) {
	if len(names) == 0 {
		return platforms, nil
	}
	var chosen []platform
	for _, name := range names {
		i := slices.IndexFunc(platforms, func(p platform) bool { return p.String() == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown platform %q; choose from %v", name, platforms)
		}
		chosen = append(chosen, platforms[i])
	}
	return chosen, nil
}

func readRelease(root fs.FS, name string) (*release, error) {
	v, err := parseVersion(name)
	if err != nil {
		return nil, err
	}
	docs, _ := fs.Glob(root, "docs/*") // the pattern is well formed
	var files []file
	for _, path := range append([]string{"README.md", "LICENSE"}, docs...) {
		content, err := fs.ReadFile(root, path)
		if err != nil {
			return nil, err
		}
		files = append(files, file{path: path, content: content})
	}
	return &release{version: v, readme: files[0], licence: files[1], docs: files[2:]}, nil
}

func (r *release) plainArchive(b build) archive {
	folder := fmt.Sprintf("mcpmitm_%s_%s_%s", r.version.name, b.goos, b.goarch)
	files := under(folder, append([]file{b.binary, b.notices, r.readme, r.licence}, r.docs...)...)
	if b.goos == "windows" {
		return archive{folder + ".zip", files}
	}
	return archive{folder + ".tar.gz", files}
}

// writeChecksums covers every file of this version, also those that an earlier run made for other platforms.
func writeChecksums(dist string, v version) error {
	var sums []byte
	for _, pattern := range []string{"mcpmitm_" + v.name + "_*", "mcpmitm*-" + v.npm + ".tgz", "mcpmitm-" + v.wheel + "-*.whl"} {
		names, _ := fs.Glob(os.DirFS(dist), pattern) // a version has no character that is special in a pattern
		for _, name := range names {
			content, err := os.ReadFile(filepath.Join(dist, name))
			if err != nil {
				return err
			}
			sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), name)
		}
	}
	path := filepath.Join(dist, "SHA256SUMS")
	fmt.Println(path)
	return os.WriteFile(path, sums, 0o666)
}
