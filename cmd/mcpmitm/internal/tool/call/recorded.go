package call

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Recorded is a client's request from a recording.
type Recorded struct{ Session, Method, Params string }

// LoadRecorded finds the request that is event seq.
func LoadRecorded(events transcript.Events, seq int64) (*Recorded, error) {
	const mostListed = 12
	var found *Recorded
	var latest []string
	err := events.Each(func(e *wire.Event) {
		if e.Type != wire.EventMessage || e.From != wire.Client || e.Message.Kind != wire.Request {
			return
		}
		if e.Seq == seq {
			found = &Recorded{strings.Clone(e.Session), strings.Clone(e.Message.Method), strings.Clone(e.Message.Params)}
		}
		latest = append(latest, strings.TrimSpace(fmt.Sprint(e.Seq, " ", e.Message.Method, " ", e.Message.Tool())))
		latest = latest[max(len(latest)-mostListed, 0):]
	})
	if err != nil || found != nil {
		return found, err
	}
	problem := fmt.Sprintf("event %d is not a client's request", seq)
	if seq == 0 {
		problem = "--from needs --seq N"
	}
	return nil, flagerr.Errorf("seq", "%s; the recording's last requests are: %s", problem, cmp.Or(strings.Join(latest, ", "), "none"))
}

// ofTheSession are the params that belonged to the recorded session. The new one has its own.
var ofTheSession = []string{
	wire.MetaVersion.Path(), wire.MetaClientCapabilities.Path(), wire.MetaClientInfo.Path(), wire.MetaLogLevel.Path(),
	wire.MetaProgressToken.Path(), "task", "requestState", "inputResponses",
}

// startFrom takes over a recorded request. If the user has named a method, pairs change the params and not a tool's arguments.
func (r *Request) startFrom(recorded *Recorded) {
	params, _ := compact(recorded.Params) // it is empty if there were none
	params = without(params, ofTheSession...)
	if gjson.Get(params, "_meta").Raw == "{}" {
		params = without(params, "_meta")
	}
	tool := gjson.Get(params, "name").Str
	if r.Method == "" && recorded.Method == toolsCall && tool != "" {
		r.Tool = tool
		r.given = cmp.Or(gjson.Get(params, "arguments").Raw, "{}")
		r.params = without(params, "name", "arguments")
	} else {
		r.given = params
	}
	r.Method = cmp.Or(r.Method, recorded.Method)
}

func without(object string, paths ...string) string {
	for _, path := range paths {
		if gjson.Get(object, path).Exists() {
			object, _ = sjson.Delete(object, path) // only a bad path fails
		}
	}
	return object
}

// checkRedacted refuses to send a placeholder, for which a server would do something else than it did, or nothing.
func (r *Request) checkRedacted() error {
	if paths := secret.RedactedPaths(r.params); len(paths) > 0 {
		return fmt.Errorf("the recording has %s redacted; add --method %s, and give the value as %[1]s=VALUE", paths[0], toolsCall)
	}
	var needed []string
	for _, path := range secret.RedactedPaths(r.given) {
		if path == "" {
			return errors.New("the recorded request was redacted as a whole, or in a key; give all its arguments as JSON")
		}
		replaces := func(p pair) bool { return path == p.key || strings.HasPrefix(path, p.key+".") }
		if !slices.ContainsFunc(r.pairs, replaces) {
			needed = append(needed, path+"=VALUE")
		}
	}
	if len(needed) > 0 {
		return fmt.Errorf("the recorded request was redacted, so it cannot be sent as it is; add %s", human.ShellPaste(needed...))
	}
	return nil
}
