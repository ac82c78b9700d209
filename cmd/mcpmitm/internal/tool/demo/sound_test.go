package demo_test

import (
	"io"
	"math/rand/v2"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/demo"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestTheGoSDKUsesItOverHTTP(t *testing.T) {
	t.Parallel()
	handler, err := new(demo.Server).Handler(time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(handler)
	defer server.Close()
	defer handler.Close()
	useWithSDK(t, wire.Nov24, &mcp.SSEClientTransport{Endpoint: server.URL + "/sse"})
	for _, revision := range wire.Revisions()[1:] {
		useWithSDK(t, revision, &mcp.StreamableClientTransport{Endpoint: server.URL + "/mcp"})
	}
}

// nonsense returns a message that is right, nearly right or garbage.
func nonsense(r *rand.Rand, revision wire.Revision) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	id := wire.ID(pick("1", "2", `"2"`, "3.0", `""`, "9007199254740993", "null", "1.5", "{}", wire.Quote(string(rune('a'+r.IntN(26))))))
	method, params := wire.Methods[r.IntN(len(wire.Methods))].Name, pick("", "{}", `{"cursor":"x"}`, `{"uri":"demo://about"}`, `{"uri":"x"}`,
		`{"name":"greet","arguments":{"name":"x"}}`, `{"notifications":{"toolsListChanged":true}}`, driver.InitializeParams(revision))
	if r.IntN(2) == 0 {
		method, params = "tools/call", driver.ToolParams(pick("add_numbers", "sleep_ms", "sleep_ms", "echo", "session_get", "none"),
			pick("{}", "null", `{"a":1,"b":2,"ms":3,"text":"\ud800","key":"k"}`, `{"a":1e308,"b":1e308,"ms":1}`))
	}
	if r.IntN(2) == 0 {
		params = driver.WithToken(params, wire.ID(pick("1", `"t"`, "null", "1.5")))
	}
	if r.IntN(10) == 0 {
		revision = wire.Revisions()[r.IntN(len(wire.Revisions()))]
	}
	raw := driver.Request(revision, id, method, params)
	switch r.IntN(16) {
	case 0:
		return raw[:r.IntN(len(raw))]
	case 1:
		return "[" + raw + "," + pick(raw, "1", driver.Initialized, nonsense(r, revision)) + "]"
	case 2:
		return driver.Cancellation(id)
	case 3:
		cut := pick(`"jsonrpc":"2.0",`, `"id":`+string(id)+`,`, `,"method":"`+method+`"`, `"io.modelcontextprotocol/clientCapabilities":{},`)
		return strings.Replace(raw, cut, "", 1)
	case 4:
		return strings.Replace(raw, string(wire.Jul26), pick("2030-01-01", "2025-11-25", ""), 1)
	case 5:
		return pick("[]", "7", "text", "\xff", `{"jsonrpc":"2.0","id":1,"result":{}}`, `{"jsonrpc":"2.0","id":8,"method":"ping","params":3}`)
	}
	return raw
}

func FuzzNoCheckFires(f *testing.F) {
	for seed := range uint64(100) {
		if !testing.Short() || seed < 20 {
			f.Add(seed)
		}
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		r, revision := rand.New(rand.NewPCG(seed, 0)), wire.Revisions()[seed%uint64(len(wire.Revisions()))]
		var lines []string
		if revision.Has(wire.Handshake) && seed%7 != 0 {
			lines = append(lines, driver.Request(revision, "0", "initialize", driver.InitializeParams(revision)), driver.Initialized)
		}
		for range 40 {
			// A listen keeps the server for half a second at the end, so few sessions have one.
			line := nonsense(r, revision)
			if !strings.Contains(line, "subscriptions/listen") || seed%50 == 4 {
				lines = append(lines, line)
			}
		}
		var recording strings.Builder
		p, err := proxy.New(proxy.Options{Target: proxy.Target{Open: demo.Open}, Record: &recording, Grace: time.Minute})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := p.ServeStdio(t.Context(), strings.NewReader(strings.Join(lines, "\n")+"\n"), io.Discard); err != nil {
			t.Fatal(err)
		}
		for _, found := range p.Close().Findings {
			if found.Side == wire.Server {
				t.Errorf("%s: %s\n%s", found.ID, found.Message, strings.Split(recording.String(), "\n")[found.Seq])
			}
		}
	})
}
