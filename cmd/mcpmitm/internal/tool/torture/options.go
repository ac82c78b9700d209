package torture

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/arguments"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Options steer a run.
type Options struct {
	Probes              []string // none for all
	Revision            wire.Revision
	Concurrency         int
	Timeout, Grace, TTL time.Duration
	Quick               bool // fewer rounds, and no long waits

	Tools               []string
	Skip                []string // globs of tools that no probe calls
	Args                string
	Arguments           *arguments.Source // real ones, for the tools that Args does not cover; may be nil
	Inc, Read, Set, Get string            // a tool's name, perhaps followed by its arguments; empty for the default

	URL         string      // empty for a child process
	OtherHeader http.Header // makes a request another user's

	Scratch  string // the folder in which paths may lie; empty for none
	Corpus   string // the folder in which findings are saved
	Redacted bool   // the user keeps things out of the recording, so no message is saved there
	Log      zerolog.Logger
}

// Validate checks the options, given the headers that the first user sends.
func (o *Options) Validate(own http.Header) error {
	var names []string
	for _, p := range Probes {
		names = append(names, p.Name)
	}
	for _, name := range o.Probes {
		if !slices.Contains(names, name) {
			hint := cmp.Or(human.DidYouMean(name, names), "; use "+strings.Join(names, ", "))
			return flagerr.ValueErrorf("probe", name, "unknown probe %q%s", name, hint)
		}
	}
	switch {
	case o.Concurrency < 1 || o.Concurrency > 1000:
		return flagerr.Errorf("concurrency", "--concurrency must be from 1 to 1000")
	case o.Timeout <= 0:
		return flagerr.Errorf("timeout", "--timeout must be more than 0")
	case o.Revision != "" && !o.Revision.Known():
		return flagerr.Errorf("revision", "unknown --revision %q; use one of %v", o.Revision, wire.Revisions())
	case o.Args != "" && len(o.Tools) != 1:
		return flagerr.Errorf("args", "--args needs exactly one --tool")
	case o.URL == "" && (len(o.OtherHeader) > 0 || o.TTL > 0):
		return flagerr.Errorf("other-header", "--other-header and --ttl apply to HTTP; give the server with --url")
	case len(o.OtherHeader) > 0 && !o.isAnotherUser(own):
		return flagerr.Errorf("other-header", "--other-header changes nothing; give the credentials of a second user")
	}
	for _, n := range o.named() {
		if n.args != "" && (wire.Scan(n.args, nil) != nil || n.args[0] != '{') {
			return fmt.Errorf(`the arguments for %s %s are not a JSON object; write them like '{"text":"{marker}"}'`, n.flag, n.name)
		}
	}
	return nil
}

func (o *Options) isAnotherUser(own http.Header) bool {
	for name, values := range o.OtherHeader {
		if !slices.Equal(values, own[name]) {
			return true
		}
	}
	return false
}
