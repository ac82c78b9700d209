package clientconfig

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// syntax is the kinds of reference that a client fills in.
type syntax int

const (
	braced       syntax = 1 << iota // ${NAME} and ${NAME:-default}; one that is not set stays as it is
	bare                            // $NAME
	editor                          // ${env:NAME}, which is empty if not set; ${input:id}, ${workspaceFolder} and the like
	tilde                           // a leading ~ in the command, an argument or the folder
	envOnly                         // ${env:NAME}
	envOrFile                       // {env:NAME}, which is empty if not set, and {file:PATH}
	noDefault                       // with braced: ${NAME:-default} is not known
	emptyIfUnset                    // with braced and bare: a variable that is not set becomes empty
)

// input is a value that VS Code asks its user for.
type input struct {
	ID       string
	Default  *string
	Password bool
}

var (
	reference  = lazy.Regexp(`\$\{[^}]+\}|\$[A-Za-z_]\w*|\{(env|file):[^}]+\}`)
	notInAName = lazy.Regexp(`\W`)
)

// fill replaces the references in a setting as the client does.
func (r *reading) fill(text string) string {
	return reference().ReplaceAllStringFunc(text, func(written string) string {
		value, filled := r.resolve(written)
		if filled {
			return value
		}
		if strings.HasPrefix(written, "${") {
			r.warnUnfilled(written)
		}
		return written
	})
}

func (r *reading) warnUnfilled(written string) {
	name, _, hasFallback := strings.Cut(strings.Trim(written, "${}"), ":-") // a default may be a secret
	switch {
	case hasFallback && r.fills(noDefault):
		r.warn("%s knows no defaults, so ${%s:-…} is passed on as it is written", r.Client.Name, name)
	case r.fills(braced) && !notInAName().MatchString(name):
		r.warn("%s is not set, so ${%[1]s} is passed on as it is written", name)
	default:
		r.warn("%s does not fill in ${%s}, so it is passed on as it is written", r.Client.Name, name)
	}
}

func (r *reading) fills(s syntax) bool { return r.variables&s != 0 }

func (r *reading) resolve(written string) (value string, filled bool) {
	if r.fills(envOrFile) {
		return r.envOrFile(written)
	}
	if strings.HasPrefix(written, "{") {
		return "", false
	}
	inner, hasBraces := strings.CutPrefix(strings.TrimSuffix(written, "}"), "${")
	if !hasBraces {
		if !r.fills(bare) {
			return "", false
		}
		return r.bareVariable(written[1:])
	}
	if r.fills(editor) || r.fills(envOnly) && strings.HasPrefix(inner, "env:") {
		if value, filled := r.editorVariable(inner); filled {
			return value, true
		}
	}
	name, fallback, hasFallback := strings.Cut(inner, ":-")
	if !r.fills(braced) || hasFallback && r.fills(noDefault) {
		return "", false
	}
	if !hasFallback && r.fills(emptyIfUnset) && !notInAName().MatchString(name) {
		return r.required(name), true
	}
	if value, set := r.variable(name); set {
		return value, true
	}
	return fallback, hasFallback
}

// bareVariable resolves $NAME. Its warning does not give the name, which may be the rest of a password.
func (r *reading) bareVariable(name string) (value string, filled bool) {
	value, filled = r.variable(name)
	if filled || !r.fills(emptyIfUnset) {
		return value, filled
	}
	r.warn(`a value in its %q has a $ before a name that is not set, and %s leaves both out`, r.dialect.Env, r.Client.Name)
	return "", true
}

// envOrFile resolves a reference as opencode does, which takes a $ before it for text.
func (r *reading) envOrFile(written string) (value string, filled bool) {
	dollar, inner, _ := strings.Cut(strings.TrimSuffix(written, "}"), "{")
	kind, name, _ := strings.Cut(inner, ":")
	switch kind {
	case "env":
		return dollar + r.required(name), true
	case "file":
		if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
			name = filepath.Join(r.Folders.Home, rest)
		} else if !filepath.IsAbs(name) {
			name = filepath.Join(r.folder, name)
		}
		text, err := readText(name)
		if err != nil {
			r.fail(fmt.Errorf("its %s cannot be read: %w", written, err))
		}
		return dollar + strings.TrimSpace(text), true
	}
	return "", false
}

// fillFromOwnVariables makes references stand for the variables that the entry lists, and for no others.
func (r *reading) fillFromOwnVariables() {
	var own []string
	for _, name := range r.list("env_keys") {
		own = append(own, name+"="+r.required(name))
	}
	for name, value := range r.table(r.dialect.Env) {
		own = append(own, name+"="+r.scalar(r.dialect.Env, value))
	}
	r.Environ, r.variables = own, braced|bare
}

// Assumed returns a setting without the references that any client might fill in. One with a default becomes that default,
// and any other becomes unknown.
func Assumed(text, unknown string) string {
	return reference().ReplaceAllStringFunc(text, func(written string) string {
		if _, fallback, hasFallback := strings.Cut(written, ":-"); hasFallback {
			return strings.TrimSuffix(fallback, "}")
		}
		return unknown
	})
}

func (r *reading) editorVariable(name string) (value string, known bool) {
	if name, ok := strings.CutPrefix(name, "env:"); ok {
		return r.required(name), true
	}
	if id, ok := strings.CutPrefix(name, "input:"); ok {
		return r.input(id), true
	}
	value, known = map[string]string{
		"userHome": r.Folders.Home, "workspaceFolder": r.workspace, "workspaceFolderBasename": filepath.Base(r.workspace),
		"pathSeparator": string(filepath.Separator), "/": string(filepath.Separator),
	}[name]
	return value, known
}

// variable looks a name up in the client's own environment. A secret stays one wherever the entry puts it.
func (r *reading) variable(name string) (value string, set bool) {
	value, set = lookup(r.Environ, name)
	r.Secrets.AddEnvironment([]string{name + "=" + value})
	return value, set
}

// required is variable for one that the entry counts on.
func (r *reading) required(name string) string {
	value, set := r.variable(name)
	if !set {
		r.warn("the entry uses the variable %s, which is not set", name)
	}
	return value
}

// input takes from a variable what the client would ask its user for.
func (r *reading) input(id string) string {
	var declared input
	if i := slices.IndexFunc(r.file.inputs, func(in input) bool { return in.ID == id }); i >= 0 {
		declared = r.file.inputs[i]
	}
	name := "MCPMITM_INPUT_" + strings.ToUpper(notInAName().ReplaceAllString(id, "_"))
	value, set := r.variable(name)
	switch {
	case set:
	case declared.Default != nil:
		value = *declared.Default
	default:
		r.fail(needsClient{fmt.Errorf("it has ${input:%s}, which the client asks its user for; put the answer in the variable %s", id, name)})
	}
	if declared.Password {
		r.Secrets.Add(value)
	}
	return value
}

// untilde replaces a leading ~ with the home folder, if the client does.
func (r *reading) untilde(word string) string {
	if r.fills(tilde) && (word == "~" || strings.HasPrefix(word, "~/")) {
		return r.Folders.Home + word[1:]
	}
	return word
}
