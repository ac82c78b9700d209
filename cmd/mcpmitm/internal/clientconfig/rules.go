package clientconfig

import (
	"fmt"
	"maps"
	"slices"
)

// rules is what a client asks of an entry, beyond what mcpmitm needs to use it. Each rule was seen by running the client.
type rules struct {
	command, url demands
	urlKeys      []string          // the names that it knows for a URL; nil for all
	urlFirst     bool              // of a command and a URL it takes the URL, whatever the entry's "type"
	unread       []string          // settings that other clients act on, and this one passes over
	merges       bool              // a project's entry is laid over the user's of the same name
	spoilsFile   func(*Entry) bool // whether a mistake in the entry makes it refuse the whole file; nil for never
}

// demands are the rules for one sort of entry.
type demands struct {
	types   []string        // the values of "type", the usual one first; nil for any
	kinds   map[string]kind // of the settings that the entry has
	refuses []string        // settings that it must not have
}

// noType stands for the "type" of an entry that has none.
const noType = "(none)"

var claudeCodeRules = rules{
	command: demands{
		types: []string{"stdio", noType},
		kinds: map[string]kind{"args": listOf(text), "env": tableOf(text), "timeout": count},
	},
	url: demands{
		types: []string{"http", "sse", "streamable-http", "ws"},
		kinds: map[string]kind{"headers": tableOf(text), "timeout": count},
	},
	urlKeys: []string{"url"},
	unread:  []string{"cwd", "envFile", "disabled", "enabled"},
}

var opencodeRules = rules{
	command: demands{types: []string{"local"}, kinds: map[string]kind{
		"command": listOf(text), "environment": tableOf(text), "cwd": text, "enabled": boolean, "timeout": orTable(count),
	}},
	url: demands{types: []string{"remote"}, kinds: map[string]kind{
		"headers": tableOf(text), "enabled": boolean, "timeout": orTable(count),
	}},
	urlKeys: []string{"url"},
	unread:  []string{"args", "envFile"},
	spoilsFile: func(e *Entry) bool {
		_, isSwitch := e.settings["enabled"].(bool) // that alone is a valid entry, so it is taken for one
		return e.section == "mcp" && !isSwitch
	},
}

var geminiRules = rules{
	command: demands{kinds: map[string]kind{"env": orNothing(tableOf(orNothing(text)))}},
	url:     demands{kinds: map[string]kind{"headers": orNothing(tableOf(orNothing(text)))}},
	urlKeys: []string{"httpUrl", "url"}, urlFirst: true,
	unread: []string{"envFile", "disabled", "enabled"},
}

var codexKinds = map[string]kind{
	"command": text, "args": listOf(text), "env": tableOf(text), "env_vars": listOf(orTable(text)), "cwd": text,
	"url": text, "http_headers": tableOf(text), "env_http_headers": tableOf(text), "bearer_token_env_var": text,
	"startup_timeout_sec": number, "startup_timeout_ms": orNothing(count), "tool_timeout_sec": number,
	"enabled": boolean, "required": boolean,
	"enabled_tools": listOf(text), "disabled_tools": listOf(text), "scopes": listOf(text), "tools": tableOf(anything),
}

var codexRules = rules{
	command: demands{
		kinds:   codexKinds,
		refuses: []string{"url", "http_headers", "env_http_headers", "bearer_token", "bearer_token_env_var", "oauth", "oauth_resource"},
	},
	url:        demands{kinds: codexKinds, refuses: []string{"args", "env", "env_vars", "cwd", "bearer_token"}},
	urlKeys:    []string{"url"},
	unread:     []string{"envFile", "headers", "disabled"},
	merges:     true,
	spoilsFile: always,
}

var ampRules = rules{
	command: demands{kinds: map[string]kind{"args": orNothing(listOf(text)), "env": orNothing(tableOf(text))}},
	url:     demands{kinds: map[string]kind{"headers": orNothing(tableOf(text))}},
	urlKeys: []string{"url"}, urlFirst: true,
	unread: []string{"cwd", "envFile", "disabled", "enabled"},
}

var clineRules = rules{
	command:    demands{kinds: map[string]kind{"args": listOf(text), "env": tableOf(text)}},
	spoilsFile: always,
}

func always(*Entry) bool { return true }

// urlKey returns the setting that has the URL which the client would reach, or "" if it would look for a command.
func (r *rules) urlKey(e *Entry) string {
	known := slices.IndexFunc(r.urlKeys, func(key string) bool { return !isNothing(e.settings[key]) })
	if e.hasCommand() && !r.urlFirst && !slices.Contains(r.url.types, e.typeName()) {
		return ""
	}
	if known >= 0 {
		return r.urlKeys[known]
	}
	if i := slices.IndexFunc(URLKeys, e.has); i >= 0 && !e.hasCommand() {
		return URLKeys[i]
	}
	return ""
}

func (e *Entry) has(key string) bool {
	_, present := e.settings[key]
	return present
}

func (e *Entry) hasCommand() bool { return e.settings[e.Dialect.Command] != nil }

func (e *Entry) typeName() string {
	if !e.has("type") {
		return noType
	}
	name, _ := e.settings["type"].(string)
	return name
}

// passedOver returns the entry's settings that would have an effect if the client read them.
func (r *rules) passedOver(e *Entry) []string {
	keys := slices.DeleteFunc(slices.Clone(r.unread), func(key string) bool {
		if key == "enabled" {
			return e.settings[key] != false
		}
		return isNothing(e.settings[key])
	})
	if r.urlKey(e) != "" && e.hasCommand() {
		keys = append(keys, e.Dialect.Command)
	}
	return keys
}

// mistakeIn returns the first rule that an entry breaks, or "". It quotes no value, since that may be a secret.
func (r *rules) mistakeIn(e *Entry, isComplete bool) string {
	switch key := r.urlKey(e); {
	case key != "" && r.urlKeys != nil && !slices.Contains(r.urlKeys, key):
		return fmt.Sprintf(`its %q must be called "url"`, key)
	case key != "":
		return r.url.mistakeIn(e, "a URL")
	case e.hasCommand():
		return r.command.mistakeIn(e, "a command")
	case isComplete:
		return NoTarget
	}
	return "" // it may only add to an entry of another file
}

func (d *demands) mistakeIn(e *Entry, target string) string {
	if d.types != nil && !slices.Contains(d.types, e.typeName()) {
		mistake := fmt.Sprintf(`it has %s, and so needs "type": %q`, target, d.types[0])
		if slices.Contains(d.types, "sse") {
			mistake += `, or "sse" for HTTP+SSE`
		}
		return mistake
	}
	if i := slices.IndexFunc(d.refuses, e.has); i >= 0 {
		return fmt.Sprintf("it has %s, so it must not have %q", target, d.refuses[i])
	}
	for _, key := range slices.Sorted(maps.Keys(d.kinds)) {
		if wrong := d.kinds[key](e.settings[key]); wrong != "" && e.has(key) {
			return fmt.Sprintf("its %q %s", key, wrong)
		}
	}
	return ""
}
