package frozen

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

const (
	controlToken = "frozen-token"
	holdSpec     = "hold on=request tool=echo"
	editedCall   = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"echo","arguments":{"text":"edited"}}}`
)

type response struct {
	status int
	header http.Header
	body   string
}

// send makes a request. A failure has the status 0, and the error as its body.
func send(t *testing.T, method, url, body string, header http.Header) response {
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		return response{body: err.Error()}
	}
	request.Header = header
	client := http.Client{Timeout: testkit.Patience}
	answer, err := client.Do(request)
	if err != nil {
		return response{body: err.Error()}
	}
	defer answer.Body.Close()
	content, err := io.ReadAll(answer.Body)
	if err != nil {
		return response{body: err.Error()}
	}
	return response{status: answer.StatusCode, header: answer.Header, body: string(content)}
}

// liveProxy is a running proxy in front of the practice server, with one open session.
type liveProxy struct {
	workspace
	url, controlURL, session string
}

func startProxy(t *testing.T) *liveProxy {
	w := newWorkspace(t)
	args := []string{"--listen", "0", "--name", "frozen", "--seed", "7", "--control", "0", "--control-token", controlToken, "--"}
	listener := testkit.Start(t, w.command(slices.Concat(args, practiceServer)...))
	announcement := regexp.MustCompile(`control API at (\S+)\s`)
	testkit.Eventually(t, "the control address", func() bool { return announcement.MatchString(listener.Stderr.String()) })

	p := &liveProxy{workspace: w, url: listener.URL, controlURL: announcement.FindStringSubmatch(listener.Stderr.String())[1]}
	answer := p.post(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},` +
		`"clientInfo":{"name":"example-client","version":"1.0.0"}}}`)
	if answer.status != http.StatusOK {
		t.Fatalf("initialize: %d %s", answer.status, answer.body)
	}
	p.session = answer.header.Get("Mcp-Session-Id")
	p.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return p
}

// post sends a message as the client.
func (p *liveProxy) post(message string) response {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if p.session != "" {
		header.Set("Mcp-Session-Id", p.session)
		header.Set("Mcp-Protocol-Version", "2025-11-25")
	}
	return send(p.t, http.MethodPost, p.url, message, header)
}

func (p *liveProxy) control(method, path, body string) response {
	return send(p.t, method, p.controlURL+path, body, http.Header{"Authorization": {"Bearer " + controlToken}})
}

// holdCall calls echo while holdSpec is in force. It returns the id under which the call is held, and its later answer.
func (p *liveProxy) holdCall(requestID int) (heldID string, answer <-chan response) {
	answers := make(chan response, 1)
	go func() {
		answers <- p.post(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"echo","arguments":{"text":"original"}}}`, requestID))
	}()
	testkit.Eventually(p.t, "GET /held to list the call", func() bool {
		heldID = gjson.Get(p.control(http.MethodGet, "/held", "").body, "0.id").String()
		return heldID != ""
	})
	return heldID, answers
}

// addResponse adds a route's status and type of content, and its keys if it is JSON. It returns the body.
func (f facts) addResponse(t *testing.T, route string, r response) string {
	t.Helper()
	mediaType, _, _ := strings.Cut(r.header.Get("Content-Type"), ";")
	f.add("%s: %d %s", route, r.status, mediaType)
	if mediaType == "application/json" {
		f.addJSON(t, route, r.body)
	}
	return r.body
}
