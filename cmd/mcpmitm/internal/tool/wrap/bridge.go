package wrap

import (
	"fmt"
	"slices"
	"strings"
)

// A bridge gets its secrets in these variables, since every user of a machine can read a command line.
const (
	urlVariable    = "MCPMITM_URL"
	headerVariable = "MCPMITM_HEADER"
)

// bridge turns a server with a URL into one that the client reaches through the proxy on stdio.
func (c *config) bridge(e *entry, o Options) plan {
	r, obstacle := c.asRemote(e)
	if obstacle == "" {
		obstacle = c.obstacle(r)
	}
	if obstacle != "" {
		return plan{obstacle: obstacle}
	}
	p := r.planSignIn(o)
	if p.obstacle != "" {
		return p
	}
	p.bridged = true
	for _, key := range r.unknown {
		p.notes = append(p.notes, fmt.Sprintf("its %q is kept, but has no effect now if it is about HTTP", key))
	}
	was := earlierForm{urlKey: r.address.Key, transports: map[string]string{}}
	for _, m := range r.transports {
		was.transports[m.Key] = m.Text
		p.edits = append(p.edits, c.respell(m.Span, m.Text, e.Dialect.Stdio))
	}
	toEnvironment := c.moveToEnvironment(r, &was)
	args := proxyArgs(e, o, was.String())
	if !r.hasSecretURL() {
		args = append(args, quote("--url"), c.Raw(r.address.Span))
	}
	p.edits = append(p.edits, c.rename(r.address, e.Dialect.Command))
	if e.Dialect.Args == "" {
		p.edits = append(p.edits, edit{r.address.Span, bracketed(slices.Insert(args, 0, quote(o.Program)))})
	} else {
		p.edits = append(p.edits, edit{r.address.Span, quote(o.Program)}, c.addList(r.address, e.Dialect.Args, args))
	}
	p.edits = append(p.edits, toEnvironment...)
	return p
}

// moveToEnvironment makes variables of the headers and of a URL with a credential, and notes in was how it did that.
// Empty headers become the environment too if they can, since some clients refuse them for a command.
func (c *config) moveToEnvironment(r *remote, was *earlierForm) []edit {
	var edits []edit
	env := r.env
	if r.hasHeaders() || r.headers != nil && env == nil {
		was.headerKey = r.headers.Key
		edits = append(edits, c.rename(r.headers, r.Dialect.Env))
		if env != nil {
			edits = append(edits, c.rename(env, r.headers.Key)) // it is empty, so the two can change places
		}
		env = r.headers
	}
	was.hadEnv = r.env != nil && (r.hasHeaders() || r.hasSecretURL())
	if r.hasHeaders() {
		was.quotes = strings.TrimRight(c.quotesOf(r.headers), string(doubleQuoted))
		edits = append(edits, c.joinHeaders(r.headers))
	}
	if !r.hasSecretURL() {
		return edits
	}
	variable := c.pair(urlVariable, c.Raw(r.address.Span))
	if env == nil {
		return append(edits, c.addObject(r.address, r.Dialect.Env, variable))
	}
	return append(edits, c.addPair(env, variable))
}

// unbridge undoes bridge.
func (c *config) unbridge(e *entry, w *wrapped) plan {
	was, valid := parseEarlierForm(w.was)
	env, target := e.Get(e.Dialect.Env), w.items[w.target]
	if !valid || strings.HasPrefix(target.Text, "--url=") {
		return plan{obstacle: "it was bridged by hand, so its earlier form is not known; put its URL back by hand"}
	}
	if !holdsOnlyOurs(env, w, was) {
		return plan{obstacle: fmt.Sprintf("its %q is no longer one inline list of %s and %s, as wrap wrote it; make it so",
			e.Dialect.Env, urlVariable, headerVariable)}
	}
	if m := inTheWay(e, was); m != nil {
		return plan{obstacle: fmt.Sprintf("it has gained a %q, which unwrap would write a second time; remove that", m.Key)}
	}
	var edits []edit
	var added []*member
	if w.args != w.command {
		added = append(added, w.args)
	}
	if w.urlInEnv {
		address := env.Field(urlVariable)
		target = address.Value
		if was.headerKey != "" || was.hadEnv {
			edits = c.removePair(env, address)
		} else {
			added = append(added, env)
		}
	}
	edits = append(edits, edit{w.command.Span, c.Raw(target.Span)}, c.rename(w.command, was.urlKey))
	for key, word := range was.transports {
		if m := e.Get(key); m != nil && word != "" {
			edits = append(edits, c.respell(m.Span, e.Dialect.Stdio, word))
		}
	}
	if was.headerKey != "" && env != nil {
		edits = append(edits, c.restoreHeaders(e, env, was)...)
	}
	for _, m := range c.joinNeighbours(added) {
		edits = append(edits, c.removeSetting(w.command, m)...)
	}
	return plan{edits: edits}
}

// inTheWay returns a setting whose key unbridge needs, or nil.
func inTheWay(e *entry, was earlierForm) *member {
	if headers := e.Get(was.headerKey); was.headerKey != "" && headers != nil && (!was.hadEnv || len(headers.Fields) > 0) {
		return headers
	}
	return e.Get(was.urlKey)
}

// holdsOnlyOurs reports whether the environment, if bridge made it, has nothing that unbridge would lose or make a header of.
func holdsOnlyOurs(env *member, w *wrapped, was earlierForm) bool {
	if env == nil || !w.urlInEnv && was.headerKey == "" {
		return !w.urlInEnv
	}
	ours := 0
	if was.headerKey != "" && env.Field(headerVariable) != nil {
		ours++
	}
	if w.urlInEnv {
		ours++
	}
	return env.IsObject && len(env.Fields) == ours && (!w.urlInEnv || env.Field(urlVariable) != nil)
}

func (c *config) restoreHeaders(e *entry, env *member, was earlierForm) []edit {
	edits := []edit{c.rename(env, was.headerKey)}
	if empty := e.Get(was.headerKey); empty != nil {
		edits = append(edits, c.rename(empty, env.Key))
	}
	if variable := env.Field(headerVariable); variable != nil {
		edits = append(edits, c.splitHeaders(variable, was.quotes))
	}
	return edits
}

// joinNeighbours makes one member of two that stand together, so that no comma is removed twice.
func (c *config) joinNeighbours(members []*member) []*member {
	slices.SortFunc(members, func(a, b *member) int { return a.Begin - b.Begin })
	if len(members) != 2 || !c.follows(members[0], members[1]) {
		return members
	}
	both := *members[0]
	both.End = members[1].End
	return []*member{&both}
}
