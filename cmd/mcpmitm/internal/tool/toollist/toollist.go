// Package toollist lists a server's tools with their sizes, and says what hosts will refuse or change in them. It reads the
// list from events, so a server and its recording give the same answer. It calls no tool.
package toollist

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/internal/portability"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// probeTimeout is how long a server of an older revision may ignore server/discover.
const probeTimeout = 5 * time.Second

// Options say what to list and for whom.
type Options struct {
	Scope    portability.Scope
	Tool     string        // show only this tool, whole
	Revision wire.Revision // empty for the newest that the server speaks
	Timeout  time.Duration
	Secrets  *secret.Set
}

// Lister is one listing. Give it events, through Configure or Observe, and then call Complete.
type Lister struct {
	options Options
	watcher *watcher
	allow   []string
}

// New returns a lister that has seen no event.
func New(options Options) *Lister {
	return &Lister{options: options, watcher: newWatcher(options.Scope)}
}

// Configure has the lister watch a rig.
func (l *Lister) Configure(o *proxy.Options) {
	o.OnEvent = l.Observe
	l.Allow(o.Allow)
	// The proxy logs advice as information, and for every host. The report has it, for those that were asked about.
	if o.Log.GetLevel() == zerolog.InfoLevel {
		o.Log = o.Log.Level(zerolog.WarnLevel)
	}
}

// Allow silences the lister's advice if one of the globs matches its id.
func (l *Lister) Allow(globs []string) { l.allow = globs }

// Observe is given every event, and keeps no part of it.
func (l *Lister) Observe(e *wire.Event) { l.watcher.observe(e) }

// Run asks the server for all its tools. If it cannot, the error is a rig.EndedEarly.
func (l *Lister) Run(ctx context.Context, on *rig.Rig) error {
	dial := func() (driver.Conn, error) { return on.Dial(nil) }
	client, _, err := driver.ConnectAndList(ctx, dial, driver.Options{
		Revision: l.options.Revision, Timeout: l.options.Timeout, ProbeTimeout: min(probeTimeout, l.options.Timeout),
		Secrets: l.options.Secrets, Once: true,
	})
	if err != nil {
		return rig.EndedEarly{Cause: err}
	}
	client.Close()
	return nil
}
