package ui

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/control"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/again"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/internal/loopback"
	"github.com/mcpmitm/mcpmitm/internal/portability"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	longestPasted = 3000    // of JSON that a command spells out though the recording has it
	longestWord   = 100_000 // that Linux lets a command have, with room to spare
)

// plainName matches the names of tools that call cannot take for a flag, a file, a pair or JSON.
var plainName = lazy.Regexp(`^[A-Za-z_][\w./-]*$`)

// copiedCommand is a line for the user to paste. The viewer never runs it.
type copiedCommand struct {
	Line string `json:"line"`
	Note string `json:"note,omitempty"` // what it still needs
}

func (v *Viewer) command(r *http.Request) (any, error) {
	d, call, err := readDraft(r)
	if err != nil {
		return nil, err
	}
	var unwritten error
	answer, err := v.reading(false, func(rec *recording, _ *http.Request) any {
		var command copiedCommand
		command, unwritten = rec.command(d, call)
		return command
	})(r)
	return answer, cmp.Or(err, unwritten)
}

// command writes the mcpmitm call that makes a call again, in a session of its own.
func (r *recording) command(d draft, call control.Call) (copiedCommand, error) {
	if r.file == nil {
		return copiedCommand{}, errors.New("there is no recording that says how to reach the server")
	}
	command, note := again.Command{Name: "call", Words: wordsOf(call)}, ""
	json := command.Words[len(command.Words)-1]
	redacted := secret.RedactedPaths(json)
	switch {
	case (len(redacted) > 0 || len(json) > longestPasted) && r.hasUnchanged(d):
		command.Words = nil
		command = command.With("seq", strconv.FormatInt(d.Seq, 10)).With("from", r.path)
		if len(redacted) > 0 {
			note = fmt.Sprintf("The recording lacks a secret: add %s=VALUE.", cmp.Or(redacted[0], "KEY"))
		}
	case len(redacted) > 0:
		return copiedCommand{}, fmt.Errorf("%s has a placeholder where a secret was; put the real value there", cmp.Or(redacted[0], "a key"))
	case len(json) > longestWord:
		return copiedCommand{}, errors.New("that is too long for a command line; save the JSON, and give it to mcpmitm call as @FILE")
	}
	if revision := r.revisionOf(call); revision.Known() {
		command.Flags = append(command.Flags, again.Flag{Name: "revision", Value: string(revision)})
	}
	note += r.addServer(&command, call.Session)
	return copiedCommand{command.String(), note}, nil
}

// addServer names a session's server in a command, and returns a note on what that still needs.
func (r *recording) addServer(command *again.Command, session string) string {
	header, address := r.file.Header, r.serverURL(session)
	switch {
	case len(header.Target.Command) > 0:
		command.Args = secret.MaskCommand(header.Target.Command)
		if slices.ContainsFunc(command.Args, secret.IsMasked) {
			return " The server's command has REDACTED where a secret was: put that back."
		}
	case address != "" && !secret.IsMasked(secret.MaskURL(address)):
		command.Flags = append(command.Flags, again.Flag{Name: "url", Value: address})
	case header.Command == "demo":
		command.Args = []string{"mcpmitm", "demo", "server"}
	default:
		command.Flags = append(command.Flags, again.Flag{Name: "url", Variable: "MCPMITM_URL"})
		return " The recording lacks the server's whole URL: set MCPMITM_URL."
	}
	return ""
}

// serverURL returns "" if the recording does not say. It is the client that chooses the path behind a reverse proxy, and the host
// too behind a forward one, whose scheme is not recorded.
func (r *recording) serverURL(session string) string {
	target := r.file.Header.Target
	opened, request := r.FirstEvent(session, wire.EventSessionOpen), r.FirstEvent(session, wire.EventHTTPRequest)
	if opened == nil || opened.Client != wire.HTTP || opened.Server != wire.HTTP || request == nil {
		return target.URL
	}
	asked, err := url.ParseRequestURI(request.URL)
	if err != nil {
		return target.URL
	}
	if len(target.Intercept) > 0 {
		asked.Scheme, asked.Host = "https", request.Header.Get("Host")
		if loopback.IsHost(asked.Hostname()) {
			asked.Scheme = "http"
		}
		return asked.String()
	}
	server, err := url.Parse(target.URL)
	if err != nil || server.Host == "" || server.Path == asked.Path {
		return target.URL
	}
	asked.Scheme, asked.Host = server.Scheme, server.Host
	return asked.String()
}

// wordsOf ends in JSON, which leaves out the _meta of the recorded session.
func wordsOf(call control.Call) []string {
	input := portability.Compact(call.Input())
	if plainName().MatchString(call.Tool()) && gjson.Parse(input).IsObject() {
		return []string{call.Tool(), human.PrintableJSON(input)}
	}
	params, _ := sjson.Delete(string(call.Params), "_meta") // fails only for an empty path
	return []string{"--method=" + call.Method, human.PrintableJSON(portability.Compact(params))}
}

// hasUnchanged reports whether call --from would find the draft in the recording.
func (r *recording) hasUnchanged(d draft) bool {
	recorded := r.draftAt(d.Seq)
	if recorded == nil || r.Event(d.Seq).Message.Kind != wire.Request || r.Event(d.Seq).From != wire.Client {
		return false
	}
	return recorded.Method == d.Method && recorded.Params == d.Params && recorded.Input == d.Input
}

// revisionOf returns the revision in which a call was made, or "" if the recording does not say.
func (r *recording) revisionOf(call control.Call) wire.Revision {
	if named := wire.MetaVersion.In(string(call.Params)).Str; named != "" {
		return wire.Revision(named)
	}
	for c := range r.AllCalls() {
		if c.Method == "initialize" && c.Session == call.Session {
			_, response := r.messagesOf(c)
			return wire.Revision(gjson.Get(response.Result, "protocolVersion").Str)
		}
	}
	return ""
}
