package faulttest

import (
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// A script plays the client of a session in which one fault is in force.
type script func(r *rig, c *client)

// scripts is keyed by spec.
func scripts() map[string]script {
	all := map[string]script{}
	for _, group := range []map[string]script{timing, ids, contents, spellings, connections, tokens} {
		for spec, s := range group {
			all[spec] = s
		}
	}
	return all
}

func TestWhatTheReceiverGets(t *testing.T) {
	for text, play := range scripts() {
		spec, err := mutate.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		for _, tr := range transports {
			if spec.Check(tr.Client, tr.Server) != nil || testing.Short() && tr.Client != tr.Server || tr.old && spec.Value("as") == "primed" {
				continue
			}
			t.Run(tr.name+"/"+strings.ReplaceAll(text, "/", "."), func(t *testing.T) {
				t.Parallel()
				r := newRig(t, tr, text)
				play(r, r.connect())
				summary := r.Close()
				if !slices.ContainsFunc(summary.Faults, func(f wire.Firing) bool { return f.Fault == spec.Fault().Name }) {
					t.Errorf("no firing was recorded: %v", summary.Unfired)
				}
				if left := r.Faults(); len(left) == 1 && left[0].ID == 1 && left[0].Fired != len(summary.Faults) {
					t.Errorf("it fired %d times, and the summary has %v", left[0].Fired, summary.Faults)
				}
				for _, f := range summary.Findings {
					if !slices.Contains(r.earned, f.ID) {
						t.Errorf("the fault was held against the %s: %s: %s", f.Side, f.ID, f.Message)
					}
				}
			})
		}
	}
}

func TestEveryFaultAndFormHasAScript(t *testing.T) {
	covered := map[string]bool{}
	for text := range scripts() {
		spec, _ := mutate.Parse(text)
		covered[spec.Fault().Name], covered[spec.Fault().Name+" as="+spec.Value("as")] = true, true
	}
	for _, f := range mutate.Catalogue() {
		names := []string{f.Name}
		for _, form := range f.Forms {
			names = append(names, f.Name+" as="+form.Name)
		}
		for _, name := range names {
			if !covered[name] {
				t.Errorf("%s has no script", name)
			}
		}
	}
}

// answeredWith is the script of a call to the tool "a" that runs, and for which the client gets these.
func answeredWith(want ...string) script {
	return func(_ *rig, c *client) {
		c.run(call(1, "a"))
		c.gets(want...)
		c.works()
	}
}

// arrivesAs is the script of a call to the tool "a" that reaches the server in another form.
func arrivesAs(request, response string) script {
	return func(r *rig, c *client) {
		c.send(call(1, "a"))
		r.serverGets(request)
		c.gets(response)
		c.works()
	}
}

func unanswered(r *rig, c *client) {
	c.run(call(1, "a"))
	r.fired()
	c.works()
}
