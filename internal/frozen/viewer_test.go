package frozen

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// viewer is a running mcpmitm ui, and what its answers have shown.
type viewer struct {
	t             *testing.T
	origin, token string
	found         facts
}

func startViewer(w workspace, files ...string) viewer {
	listener := testkit.Start(w.t, w.command(append([]string{"ui"}, files...)...))
	origin, token, _ := strings.Cut(listener.URL, "/?token=")
	return viewer{t: w.t, origin: origin, token: token, found: facts{}}
}

// ask requests a route, with SOURCE and ID filled in, and returns the body.
func (v viewer) ask(route, source, id, query, body string) string {
	v.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	path = strings.NewReplacer("SOURCE", source, "ID", id).Replace(path)
	return v.found.addResponse(v.t, route, send(v.t, method, v.origin+path+"?token="+v.token+"&"+query, body, http.Header{}))
}

func (v viewer) get(path, source, query string) string {
	v.t.Helper()
	return v.ask("GET "+path, source, "", query, "")
}

func TestViewerReadsRecordings(t *testing.T) {
	t.Parallel()
	v := startViewer(newWorkspace(t), fixture(t, "recordings", "findings.jsonl"), fixture(t, "recordings", "bridge-to-http.jsonl"),
		fixture(t, "recordings", "faults.jsonl"))
	for _, path := range []string{"/", "/assets/main.js", "/assets/diagram.css", "/assets/icon.svg", "/api/faults"} {
		v.get(path, "", "")
	}
	sources := gjson.Get(v.get("/api/sources", "", ""), "#.id").Array()
	if len(sources) != 3 {
		t.Fatalf("the sources are %v, want three", sources)
	}
	for _, source := range sources {
		testkit.Eventually(t, "a recording to be read", func() bool {
			return !gjson.Get(v.get("/api/sources/SOURCE", source.Str, ""), "loading").Bool()
		})
		v.get("/api/sources/SOURCE/calls", source.Str, "limit=100")
		rows := v.get("/api/sources/SOURCE/rows", source.Str, "limit=100&http")
		for _, seq := range gjson.Get(rows, "rows.#.seq").Array() {
			v.ask("GET /api/sources/SOURCE/events/ID", source.Str, seq.String(), "", "")
		}
	}
	for _, query := range []string{"session=s9", "method=ping", "tool=add_numbers", "q=not+json", "faults", "findings", "offset=5", "around=13"} {
		rows := v.get("/api/sources/SOURCE/rows", sources[0].Str, "limit=2&"+query)
		v.found.add("rows?%s: %s", query, gjson.Get(rows, "rows.#.seq").Raw)
	}
	v.found.addResponse(t, "no token", send(t, http.MethodGet, v.origin+"/api/sources", "", http.Header{}))
	v.found.requireList(t, "routes-viewer-reading.txt")
}

func TestViewerSteers(t *testing.T) {
	t.Parallel()
	p := startProxy(t)
	v := startViewer(p.workspace)
	// The viewer leaves out a proxy that is slow to answer it, so it is asked until it has what is looked for.
	awaitSource := func(path string) string {
		var value string
		testkit.Eventually(t, "GET /api/sources to have "+path, func() bool {
			value = gjson.Get(v.get("/api/sources", "", ""), path).String()
			return value != ""
		})
		return value
	}
	source := awaitSource("#(steered==true).id")
	faultID := gjson.Get(v.ask("POST /api/sources/SOURCE/faults", source, "", "", `{"spec":"`+holdSpec+`"}`), "id").String()
	_, answer := p.holdCall(1)
	heldID := awaitSource("0.held.0.id")
	requireText(t, v.ask("GET /api/sources/SOURCE/held/ID", source, heldID, "", ""), "original")
	v.ask("POST /api/sources/SOURCE/held/ID", source, heldID, "", fmt.Sprintf(`{"edited":%q,"drop":false}`, fmt.Sprintf(editedCall, 1)))
	requireText(t, (<-answer).body, "edited")
	v.ask("DELETE /api/sources/SOURCE/faults/ID", source, faultID, "", "")
	v.found.requireList(t, "routes-viewer-steering.txt")
}

func TestViewerAnnouncesChanges(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	v := startViewer(w)
	client := http.Client{Timeout: testkit.Patience}
	feed, err := client.Get(v.origin + "/api/events?stream=changes&token=" + v.token)
	if err != nil {
		t.Fatal(err)
	}
	defer feed.Body.Close()
	requireText(t, feed.Header.Get("Content-Type"), "text/event-stream")
	w.runAgainst(practiceServer, 0, "--grace", "1m") // leaves a new recording
	lines := bufio.NewScanner(feed.Body)
	for lines.Scan() {
		if lines.Text() == "data: changed" {
			return
		}
	}
	t.Errorf("the feed ended without announcing a change: %v", lines.Err())
}
