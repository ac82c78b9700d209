package ui

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

func TestACopiedCommandNamesTheServerThatWasCalled(t *testing.T) {
	overHTTP := func(server, host, path string) string {
		return `{"type":"session.open","session":"s1","client":"http","server":"` + server + `"}
{"type":"http.request","session":"s1","stream":"h1","from":"client","method":"POST","url":"` + path + `","headers":{"Host":["` + host + `"]}}
`
	}
	for _, c := range []struct{ name, header, events, want string }{
		{"the tour", `"command":"demo"`, "", "-- mcpmitm demo server"},
		{"a reverse proxy", `"target":{"url":"http://a.test/mcp?v=1"}`, overHTTP("http", "localhost", "/mcp"), "--url 'http://a.test/mcp?v=1'"},
		{"a path that the client chose", `"target":{"url":"http://a.test"}`, overHTTP("http", "localhost", "/v2/mcp"), "--url http://a.test/v2/mcp"},
		{"a bridge", `"target":{"url":"http://a.test/sse"}`, overHTTP("custom", "localhost", "/mcp"), "--url http://a.test/sse"},
		{"a forward proxy", `"target":{"intercept":["*.test"]}`, overHTTP("http", "a.test", "/mcp"), "--url https://a.test/mcp"},
		{"a local server behind one", `"target":{"intercept":["localhost"]}`, overHTTP("http", "localhost:3", "/mcp"), "--url http://localhost:3/mcp"},
		{"a secret in the URL", `"target":{"intercept":["a.test"]}`, overHTTP("http", "a.test", "/mcp?api_key=REDACTED"), `--url "${MCPMITM_URL:?}"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			s := serve(t, dir, writeFile(t, filepath.Join(dir, "run.jsonl"), `{"format":"mcpmitm/1",`+c.header+"}\n"+c.events))
			source, _ := s.first(t)
			const draft = `{"session":"s1","method":"tools/call","params":"{\"name\":\"echo\"}","input":"{}"}`
			response, err := http.Post(s.base+"/api/sources/"+source.ID+"/command?token="+s.token, "application/json", strings.NewReader(draft))
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			var got copiedCommand
			if err := json.NewDecoder(response.Body).Decode(&got); err != nil || got.Line != "mcpmitm call echo '{}' "+c.want {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}
