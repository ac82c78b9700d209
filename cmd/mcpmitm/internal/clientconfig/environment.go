package clientconfig

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/internal/textfile"
)

// environment sets Env and Withheld: what the client passes on of its own, then the entry's envFile, then its env.
func (r *reading) environment() {
	r.Env = []string{} // nil would mean all of ours
	alsoPassed := r.namesToPass()
	for _, variable := range r.Environ {
		name, value, _ := strings.Cut(variable, "=")
		if r.Client.passesOn(name, value) || slices.Contains(alsoPassed, name) {
			r.Env = append(r.Env, variable)
		}
	}
	for _, variable := range r.Client.adds {
		name, value, _ := strings.Cut(variable, "=")
		r.setVariable(name, strings.ReplaceAll(value, "${workspaceFolder}", r.workspace))
	}
	if path := r.text("envFile"); path != "" {
		r.readEnvFile(r.absolute(path))
	}
	for _, name := range r.list("env_keys") {
		r.setVariable(name, r.required(name)) // goose would also look in its keyring
	}
	r.variables |= r.Client.envVariables
	own := r.table(r.dialect.Env)
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if own[name] == nil {
			r.unsetVariable(name)
			continue
		}
		value := r.scalar(r.dialect.Env, own[name])
		if inherited, set := lookup(r.Env, name); set && r.Client.appendsPath && sameName(name, "PATH") {
			value = inherited + string(os.PathListSeparator) + value
		}
		r.setVariable(name, value)
	}
	r.Secrets.AddEnvironment(r.Env)
	for _, variable := range r.Environ {
		name, _, _ := strings.Cut(variable, "=")
		if _, given := lookup(r.Env, name); !given {
			r.Withheld = append(r.Withheld, name)
		}
	}
	slices.Sort(r.Withheld)
}

// namesToPass reads Codex's "env_vars", each of which is a name or an object with one.
func (r *reading) namesToPass() []string {
	var names []string
	for _, item := range r.items("env_vars") {
		if name := member(item, "name"); name != nil {
			item = name
		}
		names = append(names, r.scalar("env_vars", item))
	}
	return names
}

// doubtPath sets Caveat if the command is found in the user's home, where only a shell's profile leads PATH.
func (r *reading) doubtPath() {
	name := r.Command[0]
	if !r.Client.lacksShell || runtime.GOOS == "windows" || filepath.Base(name) != name || r.table(r.dialect.Env)["PATH"] != nil {
		return
	}
	program, err := procgroup.LookPathIn(name, r.Path(), r.Dir)
	if err == nil && strings.HasPrefix(program, r.Folders.Home+string(filepath.Separator)) {
		r.Caveat = fmt.Sprintf("your shell finds %s in %s, but %s may not; if it fails there, give the full path, "+
			"and put that folder in the entry's PATH", name, filepath.Dir(program), r.Client.Name)
	}
}

func (c *Client) passesOn(name, value string) bool {
	if c.passes == nil {
		return c.hidesNames == nil || !c.hidesNames().MatchString(name) && !c.hidesValues().MatchString(value)
	}
	named := func(passed string) bool { return sameName(passed, name) }
	return slices.ContainsFunc(c.passes, named) || runtime.GOOS == "windows" && slices.ContainsFunc(onWindows, named)
}

func (r *reading) setVariable(name, value string) {
	r.unsetVariable(name)
	r.Env = append(r.Env, name+"="+value)
}

func (r *reading) unsetVariable(name string) {
	r.Env = slices.DeleteFunc(r.Env, func(variable string) bool {
		_, isIt := lookup([]string{variable}, name)
		return isIt
	})
}

func lookup(environment []string, name string) (value string, set bool) {
	for _, variable := range slices.Backward(environment) {
		if its, value, _ := strings.Cut(variable, "="); sameName(its, name) {
			return value, true
		}
	}
	return "", false
}

func sameName(a, b string) bool {
	return a == b || runtime.GOOS == "windows" && strings.EqualFold(a, b)
}

// envLine is NAME=value, with the value in either kind of quotes or none. Dotenv libraries also expand $NAME in a value,
// which VS Code does not, and which would damage a password.
var envLine = lazy.Regexp(`(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([^#\n]*))`)

func (r *reading) readEnvFile(path string) {
	text, err := readText(path)
	if err != nil {
		r.fail(fmt.Errorf(`its "envFile" cannot be read: %w`, err))
	}
	lineEnds := strings.NewReplacer("\r\n", "\n", "\r", "\n")
	unescape := strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`)
	for _, line := range envLine().FindAllStringSubmatch(lineEnds.Replace(text), -1) {
		name, doubleQuoted, singleQuoted, plain := line[1], line[2], line[3], line[4]
		r.setVariable(name, unescape.Replace(doubleQuoted)+singleQuoted+strings.TrimSpace(plain))
	}
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	in, err := textfile.NewReader(file)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(in)
	return string(text), err
}

// ofTheShell matches the variables that only describe a shell or its terminal, and that no server misses.
var ofTheShell = lazy.Regexp(`^(_|PWD|OLDPWD|SHLVL|PS\d|LS_?COLORS|COLORTERM|(TERM|LESS|HIST|MCPMITM_).*|)$`)

// Differences says how the start differed from one in the user's shell, for when it has failed. said is the server's own
// words, which may name the variable that it missed. It gives no variable's value, and is empty for a URL.
func (l *Launch) Differences(said string) []string {
	if l.URL != "" {
		return nil
	}
	const mostNames = 25
	lines := []string{fmt.Sprintf("the entry %q was started as %s would start it, in the folder %s", l.Name, l.Client.Name, l.Dir)}
	names := slices.DeleteFunc(slices.Clone(l.Withheld), ofTheShell().MatchString)
	lines = append(lines, l.Missed(said)...)
	if len(names) > mostNames {
		names = append(names[:mostNames], fmt.Sprintf("and %d more", len(names)-mostNames))
	}
	if len(names) > 0 {
		lines = append(lines, "these variables were withheld from it: "+strings.Join(names, ", "))
	}
	return lines
}

// Missed returns a sentence for each withheld variable that the server's words name.
func (l *Launch) Missed(said string) []string {
	var lines []string
	words := notInAName().Split(said, -1)
	for _, name := range l.Withheld {
		if slices.Contains(words, name) && !ofTheShell().MatchString(name) {
			lines = append(lines, fmt.Sprintf(`the server mentions %s, which is set here but was withheld; add it to the entry's "env"`, name))
		}
	}
	return lines
}
