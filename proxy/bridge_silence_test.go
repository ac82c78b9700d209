package proxy_test

import (
	"bufio"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// slowBridge is a bridge in virtual time, whose HTTP client is in this process.
type slowBridge struct {
	*rig
	startup time.Duration               // for which the server reads nothing
	answer  func(m wire.Message) string // returns what the server says to a message, or ""
	life    time.Duration               // after which the server ends, unless it is zero
	faults  []string
}

func (b slowBridge) run(t *testing.T, test func(t *testing.T, b slowBridge)) {
	synctest.Test(t, func(t *testing.T) {
		open := func() (proxy.Conn, error) {
			near, far := proxy.Pipe()
			go b.serve(far)
			return near, nil
		}
		b.rig = newRig(t, proxy.Options{Target: proxy.Target{Open: open}, Faults: b.faults})
		test(t, b)
	})
}

func (b slowBridge) serve(conn proxy.Conn) {
	defer conn.Close()
	if b.life > 0 {
		time.AfterFunc(b.life, func() { conn.Close() })
	}
	started := time.Now().Add(b.startup)
	for {
		raw, err := conn.Read()
		if err != nil {
			return
		}
		time.Sleep(time.Until(started))
		if answer := b.answer(wire.Parse(string(raw))); answer != "" {
			_ = conn.Write([]byte(answer)) // if the bridge has gone, the next read says so
		}
	}
}

func (b slowBridge) post(body string, headers ...string) *http.Response {
	resp, err := b.RoundTrip(request(b.t, "POST", "http://localhost/mcp", body, headers...))
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(func() { resp.Body.Close() })
	return resp
}

func saysNothing(wire.Message) string { return "" }

func echoes(m wire.Message) string {
	if m.Method != "tools/call" {
		return ""
	}
	return echoed(m.ID, "x")
}

func TestAResponseThatIsKeptBackIsKeptAlive(t *testing.T) {
	call, headers := modernCall("x")
	for name, c := range map[string]struct {
		bridge slowBridge
		want   string
	}{
		"a slow server":        {slowBridge{startup: 100 * time.Second}, echoed("1", "x")},
		"and a fault in wait":  {slowBridge{startup: 100 * time.Second, faults: []string{"delay on=response by=1ms"}}, echoed("1", "x")},
		"a delayed response":   {slowBridge{faults: []string{"delay on=response by=100s"}}, echoed("1", "x")},
		"a delayed request":    {slowBridge{faults: []string{"delay on=request by=100s"}}, echoed("1", "x")},
		"and the server ends":  {slowBridge{life: 100 * time.Second, faults: []string{"hold on=request"}}, "the session ended"},
		"and then not sent on": {slowBridge{faults: []string{"delay on=request by=100s", "error on=request"}}, `"error"`},
	} {
		t.Run(name, func(t *testing.T) {
			c.bridge.answer = echoes
			c.bridge.run(t, func(t *testing.T, b slowBridge) {
				last := time.Now()
				resp := b.post(call, headers...)
				if resp.Header.Get("X-Accel-Buffering") != "no" {
					t.Errorf("the headers are %v", resp.Header)
				}
				var messages []string
				for lines := bufio.NewScanner(resp.Body); lines.Scan(); last = time.Now() {
					if silence := time.Since(last); silence > 30*time.Second {
						t.Errorf("silent for %v", silence)
					}
					if strings.HasPrefix(lines.Text(), "data:") {
						messages = append(messages, lines.Text())
					}
				}
				if len(messages) != 1 || !strings.Contains(messages[0], c.want) {
					t.Errorf("got %q", messages)
				}
			})
		})
	}
}

func TestAProbeIsRefusedOnlyForALegacyServer(t *testing.T) {
	const probe = `{"jsonrpc":"2.0","id":0,"method":"server/discover","params":{"_meta":{` + modernMeta + `}}}`
	const fallBack = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},` +
		`"clientInfo":{"name":"c","version":"1"}}}`
	refuses := func(m wire.Message) string { return wire.BuildError(m.ID, wire.CodeMethodNotFound, "no", "") }
	ignores := func(m wire.Message) string {
		if m.Method != "ping" {
			return ""
		}
		return `{"jsonrpc":"2.0","id":` + string(m.ID) + `,"result":{}}`
	}
	modern := func(m wire.Message) string {
		if m.Method != "server/discover" {
			return refuses(m)
		}
		return `{"jsonrpc":"2.0","id":0,"result":{"resultType":"complete","ttlMs":0,"cacheScope":"private",` +
			`"supportedVersions":["2026-07-28"],"capabilities":{}}}`
	}
	const slow = 40 * time.Second
	for name, c := range map[string]struct {
		bridge slowBridge
		status int
		within time.Duration
	}{
		"modern and slow":   {slowBridge{startup: slow, answer: modern}, http.StatusOK, slow},
		"refuses, but slow": {slowBridge{startup: slow, answer: refuses}, http.StatusBadRequest, slow},
		"ignores it":        {slowBridge{answer: ignores}, http.StatusBadRequest, 3 * time.Second},
		"ignores, and slow": {slowBridge{startup: slow, answer: ignores}, http.StatusBadRequest, slow + 3*time.Second},
		"ignores all":       {slowBridge{answer: saysNothing}, http.StatusBadRequest, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			otherwise := c.bridge.answer
			c.bridge.answer = func(m wire.Message) string {
				if m.Method == "initialize" {
					return wire.BuildResult(m.ID, `{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"s","version":"1"}}`)
				}
				return otherwise(m)
			}
			c.bridge.run(t, func(t *testing.T, b slowBridge) {
				began := time.Now()
				resp := b.post(probe, wire.VersionHeader, "2026-07-28", wire.MethodHeader, "server/discover")
				m := wire.Parse(readAll(t, resp.Body))
				if took := time.Since(began); resp.StatusCode != c.status || m.ID != "0" || took > c.within || took < b.startup {
					t.Errorf("after %v, got %s: %s", took, resp.Status, m.Raw)
				}
				if resp.StatusCode != http.StatusOK {
					readAll(t, b.post(fallBack).Body)
				}
				b.wantNoFindings()
			})
		})
	}
}
