package invariant_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var seeds = flag.Uint64("seeds", 150, "how many conversations the property test holds")

// randomFaults draws a few faults from the whole catalogue, each in any form and direction that the transport allows.
func randomFaults(random *rand.Rand, transport wire.Transport) (specs []string) {
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	catalogue := mutate.Catalogue()
	for want := 1 + random.IntN(4); len(specs) < want; {
		f := catalogue[random.IntN(len(catalogue))]
		path := pick("jsonrpc", "result", "result.content", "result.tools", "params.name", "params.progress", "params._meta.progressToken")
		text := fmt.Sprint(f.Name, " on=", f.On[random.IntN(len(f.On))], pick("", " from=client", " from=server"),
			pick("", " nth=2", " every=2", " chance=0.4"), " ", map[string]string{
				"delay": pick("by=100ms", "by=3s", "by=7s"), "set": "value=7 path=" + path, "delete": "path=" + path, "oversize": "size=100KiB",
				"inject":   `value='` + shorthand.Replace(pick(`{@"id":"x","method":"tools/list"}`, `{@"id":2,"result":{}}`, `{@$N/x"}`, `{}`)) + `'`,
				"throttle": "rate=100", "status": pick("code=401", "code=404", "code=500"), "header": pick("name=Accept", "name=Content-Type value=text/html"),
			}[f.Name])
		if len(f.Forms) > 0 {
			text += " as=" + f.Forms[random.IntN(len(f.Forms))].Name
		}
		if spec, err := mutate.Parse(text); err == nil && spec.Check(transport, transport) == nil {
			specs = append(specs, text)
		}
	}
	return specs
}

func gives404(spec string) bool {
	return strings.HasPrefix(spec, "expire-session") || strings.Contains(spec, "code=404")
}

func newProxy(t *testing.T, opts proxy.Options) *proxy.Proxy {
	t.Helper()
	p, err := proxy.New(opts)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// converse runs the sound peers through a proxy with faults. On HTTP, a proxy without faults on either side of that
// one gives the peers their transport.
func converse(t *testing.T, opts proxy.Options, transport wire.Transport, client func(proxy.Conn)) proxy.Summary {
	var running sync.WaitGroup
	defer running.Wait()
	opts.Target.Open = func() (proxy.Conn, error) {
		near, far := proxy.Pipe()
		running.Go(func() { soundServer(far) })
		return near, nil
	}
	if transport == wire.HTTP {
		back := newProxy(t, proxy.Options{Target: opts.Target})
		defer back.Close()
		opts.Target = proxy.Target{Handler: back}
	}
	judged := newProxy(t, opts)
	front := judged
	if transport == wire.HTTP {
		front = newProxy(t, proxy.Options{Target: proxy.Target{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r = r.Clone(r.Context())
			r.URL.Path = "/mcp"
			judged.ServeHTTP(w, r)
		})}})
		defer front.Close()
	}
	near, far := proxy.Pipe()
	running.Go(func() { client(far) })
	if err := front.Serve(t.Context(), near); err != nil {
		t.Error(err)
	}
	return judged.Close()
}

// checkFile judges a recording as the check command does.
func checkFile(t *testing.T, path string) []wire.Finding {
	t.Helper()
	r, err := record.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	checker := invariant.New(r.Header)
	for {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			checker.Finish()
			return checker.Findings()
		} else if err != nil {
			t.Fatal(err)
		}
		checker.Observe(e)
	}
}

func TestNoPeerIsBlamedForAFault(t *testing.T) {
	fired, dir := map[string]bool{}, t.TempDir()
	count := *seeds
	if testing.Short() {
		count /= 5
	}
	for seed := range count {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			transport := []wire.Transport{wire.Custom, wire.HTTP}[seed%2]
			revisions := append(wire.Revisions(), wire.Latest())
			revision := revisions[random.IntN(len(revisions))]
			file, err := os.Create(filepath.Join(dir, "recording.jsonl"))
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			opts := proxy.Options{Faults: randomFaults(random, transport), Seed: seed, Record: file, MaxMessage: 80 << 10}
			var summary proxy.Summary
			synctest.Test(t, func(t *testing.T) {
				summary = converse(t, opts, transport, func(conn proxy.Conn) { soundClient(conn, revision, random) })
			})
			for _, firing := range summary.Faults {
				fired[firing.Fault] = true
			}
			for _, f := range summary.Findings {
				if f.ID == "session.used-after-404" && slices.ContainsFunc(opts.Faults, gives404) {
					continue // a true reaction: this client never starts a new session
				}
				t.Errorf("%s on %s under %q: %s against the %s at %d: %s", revision, transport, opts.Faults, f.ID, f.Side, f.Seq, f.Message)
			}
			if offline := checkFile(t, file.Name()); len(offline) != len(summary.Findings) || summary.Messages == 0 {
				t.Errorf("%d messages; offline: %+v", summary.Messages, offline)
			}
			if t.Failed() && testing.Verbose() {
				recording, _ := os.ReadFile(file.Name())
				t.Log(string(recording))
			}
		})
	}
	if least := len(mutate.Catalogue()) * 3 / 4; len(fired) < least && !testing.Short() {
		t.Errorf("only these faults fired: %v", fired)
	}
}

// Every transcript goes through the recording format, which must lose nothing that a check uses.
func TestARecordingGivesTheSameFindings(t *testing.T) {
	path := filepath.Join(t.TempDir(), "recording.jsonl")
	for _, tr := range transcripts(t) {
		file, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		tr.header.Format = wire.Format
		w := record.NewWriter(file, tr.header, nil)
		for i := range tr.events {
			err = errors.Join(err, w.Write(&tr.events[i]))
		}
		if err := errors.Join(err, w.Flush(), file.Close()); err != nil {
			t.Fatal(err)
		}
		if live, offline := judge(tr.header, tr.events).Findings(), checkFile(t, path); !reflect.DeepEqual(live, offline) {
			t.Errorf("%s: live\n%+v\noffline\n%+v", tr.name, live, offline)
		}
	}
}
