package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/internal/procgroup"
)

// ServerName is what the server is called in a host's configuration. Hosts put it before the names of its tools.
const ServerName = "server"

// DefaultCallTimeout is short, since hosts would wait up to ten minutes. Some of them also apply it to a server's start.
const DefaultCallTimeout = 10 * time.Second

// Setting is what a host is connected to in one run.
type Setting struct {
	Server      string // an executable that speaks MCP on stdio; if it is empty, the host is given URL
	URL         string
	Model       string        // the origin of the scripted model
	CallTimeout time.Duration // zero means DefaultCallTimeout
}

func (s Setting) callTimeout() time.Duration { return cmp.Or(s.CallTimeout, DefaultCallTimeout) }

// Launch is how to start a host once. Its stdin must be empty, and Remove must be called when it has ended.
type Launch struct {
	Command []string
	Env     []string // the whole environment
	Dir     string

	root string
}

// Prepare writes a home for one run.
func (h *Host) Prepare(s Setting) (*Launch, error) {
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	root, err := os.MkdirTemp(parent, "mcpmitm-host-")
	if err != nil {
		return nil, fmt.Errorf("cannot make a home for %s: %w", h.Name, err)
	}
	l := &Launch{root: root}
	err = h.furnish(l, s)
	if err != nil {
		l.Remove()
		return nil, fmt.Errorf("cannot make a home for %s: %w", h.Name, err)
	}
	return l, nil
}

func (h *Host) furnish(l *Launch, s Setting) error {
	home := filepath.Join(l.root, "home")
	temp := filepath.Join(l.root, "tmp")
	f, err := h.fill(s, home)
	if err != nil {
		return err
	}
	l.Command = append([]string{h.path}, f.arguments...)
	l.Env = append(h.machine.bareEnvironment(home, temp), f.environment...)
	l.Dir = filepath.Join(home, "work")
	// A host looks for a project's settings in each folder above its own, until it finds a repository that git accepts.
	f.files["work/.git/HEAD"] = []byte("ref: refs/heads/main\n")
	for _, dir := range []string{temp, filepath.Join(l.Dir, ".git", "objects"), filepath.Join(l.Dir, ".git", "refs")} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	for name, text := range f.files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes the home, with all that the host wrote.
func (l *Launch) Remove() {
	_ = os.RemoveAll(l.root) // what is left is in the folder for temporary files
}

// passedOn are the user's variables that a program needs to start. All but the first are those of Windows.
var passedOn = []string{"PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC"}

// deadProxy is an address on which nothing can listen.
const deadProxy = "http://127.0.0.1:0"

func (m Machine) bareEnvironment(home, temp string) []string {
	env := slices.DeleteFunc(slices.Clone(m.Environ), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(passedOn, strings.ToUpper(name))
	})
	set := func(value string, names ...string) {
		for _, name := range names {
			env = append(env, name+"="+value)
		}
	}
	set(home, "HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "GIT_CEILING_DIRECTORIES")
	set(temp, "TMPDIR", "TEMP", "TMP")
	set("1", "NO_COLOR", "DO_NOT_TRACK", "GIT_CONFIG_NOSYSTEM")
	// Whatever a host's file fails to turn off finds no way out.
	set(deadProxy, "HTTPS_PROXY", "HTTP_PROXY")
	set("127.0.0.1,localhost", "NO_PROXY")
	if m.Cache != "" {
		set(m.Cache, "NODE_COMPILE_CACHE")
	}
	return env
}

func (m Machine) searchPath() string {
	for _, variable := range slices.Backward(m.Environ) {
		name, value, _ := strings.Cut(variable, "=")
		if strings.EqualFold(name, "PATH") {
			return value
		}
	}
	return ""
}

// versionPatience is long, since a host loads all its code before it answers, and the machine may be busy.
const versionPatience = 3 * time.Minute

var versionNumber = lazy.Regexp(`\d+(\.\d+)+[\w.+-]*`)

// Version asks the host for its version, in a home of its own. It is empty if the host's file gives no way to ask.
func (h *Host) Version(ctx context.Context) (string, error) {
	if len(h.VersionArgs) == 0 {
		return "", nil
	}
	l, err := h.Prepare(Setting{URL: deadProxy, Model: deadProxy})
	if err != nil {
		return "", err
	}
	defer l.Remove()
	ctx, cancel := context.WithTimeout(ctx, versionPatience)
	defer cancel()
	var stderr strings.Builder
	cmd := procgroup.Command(ctx, l.Dir, append([]string{h.path}, h.VersionArgs...)...)
	cmd.Env = l.Env
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return "", fmt.Errorf("%s did not end within %v", human.ShellJoin(cmd.Args...), versionPatience)
	}
	if err != nil {
		said := human.Printable(human.Clip(strings.Join(strings.Fields(stderr.String()), " "), 400))
		return "", fmt.Errorf("%s does not start (%w): %s", human.ShellJoin(cmd.Args...), err, cmp.Or(said, "it printed nothing"))
	}
	return versionNumber().FindString(string(out)), nil
}
