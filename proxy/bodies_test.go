package proxy_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/httpbody"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// bodies returns each recorded body that is no message, as "side: text".
func (r *rig) bodies() (all []string) {
	for _, e := range r.seen(wire.EventHTTPBody) {
		all = append(all, fmt.Sprintf("%s: %s", e.From, e.Text))
	}
	return all
}

func TestASignInIsRecordedWithoutItsSecrets(t *testing.T) {
	const (
		form  = "grant_type=authorization_code&code=made-up-code-01&code_verifier=made-up%2Fverifier-01&client_id=app"
		token = `{"access_token":"made-up-access-01","token_type":"Bearer","expires_in":60,"refresh_token":"made-up-refresh-01"}`
	)
	r, front, _ := reverse(t, proxy.Options{}, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/mcp" {
			reply(w, `{"jsonrpc":"2.0","id":1,"result":{"echo":"made-up-refresh-01 made-up/verifier-01"}}`)
			return
		}
		if got := readAll(t, r.Body); got != form {
			t.Errorf("the server got %s", got)
		}
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		fmt.Fprint(zipped, token)
	})
	resp := send(t, "POST", front+"/token", form, "Accept", "*/*", "Content-Type", "application/x-www-form-urlencoded")
	unzipped, err := gzip.NewReader(resp.Body)
	if err != nil || readAll(t, unzipped) != token {
		t.Fatalf("the client did not get the token: %v", err)
	}
	readAll(t, send(t, "POST", front+"/mcp", ping(1)).Body)
	got := r.bodies()
	if len(got) != 2 || !strings.HasPrefix(got[0], "client: grant_type=authorization_code&code=REDACTED-") ||
		!strings.HasSuffix(got[0], "&client_id=app") || !strings.Contains(got[1], `"token_type":"Bearer","expires_in":60`) {
		t.Errorf("recorded %q", got)
	}
	r.Close()
	if text := r.recording.String(); strings.Contains(text, "made-up") {
		t.Errorf("a secret was recorded:\n%s", text)
	}
}

func TestABodyPassesBeforeItEndsAndIsRecordedInPart(t *testing.T) {
	more, tail := make(chan struct{}), strings.Repeat("x", 3*httpbody.MaxSample)
	r, front, _ := reverse(t, proxy.Options{}, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/favicon.ico" {
			fmt.Fprint(w, "\x00\x00\x01\x00")
			return
		}
		flushed(w, "first ")
		<-more
		fmt.Fprint(w, tail)
	})
	resp := send(t, "GET", front+"/log", "", "Accept", "*/*")
	expect(t, resp.Body, "first ")
	close(more)
	if readAll(t, resp.Body) != tail {
		t.Error("the rest was changed")
	}
	readAll(t, send(t, "GET", front+"/favicon.ico", "", "Accept", "*/*").Body)
	got := r.seen(wire.EventHTTPBody)
	if len(got) != 2 {
		t.Fatalf("%d bodies", len(got))
	}
	if e := got[0]; e.Size != int64(len(tail)+6) || !e.Unterminated || e.Text != ("first " + tail)[:httpbody.MaxSample]+"…" {
		t.Errorf("size %d, unterminated %v, %d bytes of text", e.Size, e.Unterminated, len(e.Text))
	}
	if e := got[1]; e.Size != 4 || e.Text != "" {
		t.Errorf("the icon: %+v", e)
	}
}

func TestAnErrorPageIsRecordedInEveryMode(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "out of order", http.StatusBadGateway) })
	want := []string{"server: out of order\n"}

	r := newRig(t, proxy.Options{Target: proxy.Target{URL: url}})
	readAll(t, send(t, "POST", r.listen(), initialize).Body)
	if got := r.bodies(); !slices.Equal(got, want) {
		t.Errorf("reverse proxy: %q", got)
	}

	r, client := dial(t, url)
	client.say(initialize)
	client.hear()
	if got := r.bodies(); !slices.Equal(got, want) {
		t.Errorf("bridge from stdio: %q", got)
	}

	r = newRig(t, proxy.Options{Target: proxy.Target{URL: url, Bridge: true}})
	readAll(t, send(t, "POST", r.listen()+"/mcp", initialize).Body)
	r.Close()
	if got := r.seen(wire.EventHTTPFailure); len(got) != 1 || got[0].Status != http.StatusBadGateway || got[0].Text != "out of order\n" {
		t.Errorf("bridge from HTTP: %+v", got)
	}
}

func TestWhatABridgeRefusesIsRecorded(t *testing.T) {
	t.Parallel()
	target, _ := scriptedServers(t)
	r := newRig(t, proxy.Options{Target: target, Redact: []string{"params.arguments.pin"}})
	front := r.listen()
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"open","arguments":{"pin":"4711"}}}`
	readAll(t, send(t, "POST", front+"/mcp", call).Body)
	readAll(t, send(t, "POST", front+"/mcp", initialize, "Origin", "https://elsewhere.example").Body)
	if got := r.bodies(); !slices.Equal(got, []string{"client: " + call}) {
		t.Errorf("bodies: %q", got)
	}
	got := r.seen(wire.EventHTTPResponse)
	if len(got) != 2 || !strings.Contains(got[0].Text, "initialize first") || !strings.Contains(got[1].Text, "foreign Origin") {
		t.Errorf("responses: %+v", got)
	}
	r.Close()
	if text := r.recording.String(); strings.Contains(text, `4711\"`) || !strings.Contains(text, "tools/call") {
		t.Errorf("the rule was not applied:\n%s", text)
	}
}

func TestWhyAConnectionFailedIsRecorded(t *testing.T) {
	t.Parallel()
	hangsUp := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		panic(http.ErrAbortHandler)
	})
	for url, want := range map[string]wire.Side{"http://" + testkit.DeadAddress(t): wire.Proxy, hangsUp: wire.Server} {
		reversed := newRig(t, proxy.Options{Target: proxy.Target{URL: url}})
		if _, err := try(t, "POST", reversed.listen(), initialize); err == nil {
			t.Error("there was a response")
		}
		bridge, client := dial(t, url)
		client.say(initialize)
		client.hear()
		for _, r := range []*rig{reversed, bridge} {
			r.Close()
			e := r.seen(wire.EventStreamClose)[0]
			if e.From != want || e.Reason != wire.ReasonCut || e.Text == "" {
				t.Errorf("want a cut by the %s, with its error: %+v", want, e)
			}
		}
	}
}

func TestABodyThatBreaksOffInASecretDoesNotShowIt(t *testing.T) {
	const token = "QZmadeUpToken0001madeUpToken0002madeUpToken0003"
	bodies := map[string]string{
		"/broken": "refused " + token[:len(token)-1],
		"/long":   strings.Repeat("x", httpbody.MaxSample-4) + token,
		"/wide":   "\xff\xfe" + strings.Join(strings.Split(token, ""), "\x00") + "\x00",
	}
	r, front, _ := reverse(t, proxy.Options{}, func(w http.ResponseWriter, r *http.Request) {
		flushed(w, bodies[r.URL.Path])
		if r.URL.Path == "/broken" {
			panic(http.ErrAbortHandler)
		}
	})
	for path, want := range bodies {
		resp := send(t, "GET", front+path, "", "Accept", "*/*", "Authorization", "Bearer "+token)
		expect(t, resp.Body, want)
		_, _ = io.Copy(io.Discard, resp.Body) // one of them breaks off
	}
	got := r.seen(wire.EventHTTPBody)
	if len(got) != len(bodies) {
		t.Fatalf("%d bodies", len(got))
	}
	for _, e := range got {
		if strings.Contains(e.Text, "Q") {
			t.Errorf("recorded %q", strings.TrimLeft(e.Text, "x"))
		}
	}
}
