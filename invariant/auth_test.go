package invariant_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// opening returns the method and params with which a client of a revision begins.
func opening(revision string) string {
	if wire.Revision(revision).Has(wire.Stateless) {
		return `"method":"server/discover","params":{"_meta":{$META}}`
	}
	return fmt.Sprintf(`"method":"initialize","params":{"protocolVersion":%q,"capabilities":{},"clientInfo":{"name":"c","version":"1"}}`, revision)
}

func readToken(text string) *wire.Token {
	token := &wire.Token{}
	if json.Unmarshal([]byte(text), token) != nil {
		token.ID = text
	}
	return token
}

// signInStep adds the events of an exchange outside the sessions. A reply answers the latest request that has none.
func (tr *transcript) signInStep(verb, rest string) {
	session := tr.session
	tr.session = ""
	defer func() { tr.session = session }()
	first, body, _ := strings.Cut(rest, " ")
	e := wire.Event{Type: wire.EventHTTPRequest, From: wire.Client, Method: strings.ToUpper(verb), URL: first}
	e.Stream = fmt.Sprint("o", len(tr.events))
	if verb == "reply" {
		last := len(tr.unreplied) - 1
		e = wire.Event{Type: wire.EventHTTPResponse, From: wire.Server, Stream: tr.unreplied[last]}
		e.Status, _ = strconv.Atoi(first)
		tr.unreplied = tr.unreplied[:last]
	} else {
		tr.unreplied = append(tr.unreplied, e.Stream)
	}
	if e.Status == http.StatusFound {
		e.Header = http.Header{"Location": {body}}
	}
	tr.emit(e)
	if body == "" {
		return
	}
	e = wire.Event{Type: wire.EventHTTPBody, From: e.From, Stream: e.Stream, Text: body}
	if issued := gjson.Get(body, "access_token"); issued.Exists() {
		e.Token = readToken(gjson.Get(body, "claims").Raw)
		e.Token.ID = issued.Str
	}
	tr.emit(e)
}

func TestWhatStoppedASignInIsTheAccountOfItsSessions(t *testing.T) {
	for _, c := range []struct{ steps, want string }{
		{"", "connect.credentials"},
		{"get http://127.0.0.1:8000/meta\nreply 404 gone", "auth.no-metadata"},
		{"metadata\npost $CODE\nreply 400 {\"error\":\"invalid_grant\"}", "auth.step-failed"},
	} {
		tr := parseTranscript(t, "", "challenged\n"+c.steps+"\nknock 2025-11-25\nresponse k 401 $CHALLENGE\nend server k")
		checker := judge(tr.header, tr.events)
		accounts := checker.Accounts()
		if len(accounts) != 2 || len(checker.Findings()) != 1 {
			t.Fatalf("got %v and %v", accounts, checker.Findings())
		}
		for _, a := range accounts {
			if a.Outcome != wire.OutcomeFailed || a.Check != c.want {
				t.Errorf("got %+v, want %s", a, c.want)
			}
		}
	}
}

func TestTheAccountNamesAFaultThatStoppedASignIn(t *testing.T) {
	for status, want := range map[string]wire.Outcome{"401 $CHALLENGE": wire.OutcomeFaulted, "500": wire.OutcomeFailed} {
		const lostReply = "metadata\npost $CODE\nsession\nend proxy o!cut"
		tr := parseTranscript(t, "", "knock 2025-11-25\nresponse k "+status+"\nend server k\nclose end\n"+lostReply)
		got := judge(tr.header, tr.events).Accounts()[0]
		namesFault := strings.Contains(got.Message, "the fault cut at a step of the sign-in")
		if got.Outcome != want || namesFault != (want == wire.OutcomeFaulted) {
			t.Errorf("after %s, got %+v, want %s", status, got, want)
		}
	}
}
