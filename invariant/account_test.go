package invariant_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestAccounts(t *testing.T) {
	const (
		start   = "open stdio stdio\nhandshake 2025-11-25\n"
		onHTTP  = "connect 2025-11-25 - - $ID\n"
		call    = `> {@"id":1,$CALL}}` + "\n"
		result  = `< {@"id":1,"result":{"content":[]}}` + "\n"
		failure = `{@"id":1,"result":{"isError":true,"content":[{"type":"text","text":"no key\u001b[2J"}]}}` + "\n"
		second  = `> {@"id":2,$CALL}}` + "\n" + `< {@"id":2,"result":{"content":[]}}` + "\n"
		cancel  = `> {@$N/cancelled","params":{"requestId":1}}` + "\n"
		probe   = `{@"id":"d","method":"server/discover","params":{"_meta":{$META}}}` + "\n"
		modern  = `"method":"tools/call","params":{"name":"a","_meta":{$META}`
		round   = "open stdio stdio\ndiscover\n" + `> {@"id":1,` + modern + `}}
< {@"id":1,"result":{"resultType":"input_required","requestState":"x"}}` + "\n"
		refused = onHTTP + `ask p {@"id":1,$CALL}}` + "\nresponse p 429\nend server p\n"
		held    = call + `<!hold {@"id":1,"result":{"content":[]}}` + "\n" // event 6
		end     = "close end"
	)
	release := func(result string) string {
		return `event {"type":"delivery","to":"client","of":6,"faults":["hold"],"message":{"jsonrpc":"2.0","id":1,"result":` + result + "}}\n"
	}
	tests := []struct {
		name, transcript string
		outcome          wire.Outcome
		side             wire.Side
		words            string
	}{
		{"no session", "", wire.OutcomeUnused, "", "no client connected"},
		{"nothing sent", "open stdio stdio\n" + end, wire.OutcomeUnused, "", "the client sent nothing"},
		{"handshake only", start + "close shutdown", wire.OutcomeUnused, "", "nothing after the handshake"},
		{"tools are never asked for", start + end, wire.OutcomeUnused, wire.Client, "went unused: the client shook hands"},
		{"no tools", start + `> {@"id":1,"method":"tools/list"}` + "\n" + `< {@"id":1,"result":{"tools":[]}}` + "\n" + end,
			wire.OutcomeFailed, wire.Server, "the client has no tools"},
		{"a crash", start + call + "stderr boom\nend server\nexit 3\n" + end, wire.OutcomeFailed, wire.Server, "It said: “boom”"},
		{"a silenced crash", `header {"allow":["server.*"]}` + "\n" + start + call + "end server\nexit 3\n" + end,
			wire.OutcomeFailed, wire.Server, "--allow silences the finding, server.exited"},
		{"a call", start + call + result + end, wire.OutcomeWorked, "", "Session s1 worked: 1 call succeeded."},
		{"a list, and a feature that the server lacks", start + `> {@"id":1,"method":"prompts/list"}
< {@"id":1,"result":{"prompts":[]}}
> {@"id":2,"method":"resources/templates/list"}
< {@"id":2,"error":{"code":-32601,"message":"no"}}
` + end, wire.OutcomeWorked, "", "answered 1 request, and no tool was called"},
		{"every call fails", start + call + "< " + failure + end, wire.OutcomeFailed, "", `an error. It said: “no key\`},
		{"one call fails", start + call + "< " + failure + second + end, wire.OutcomeFlawed, "", "1 of 2 calls succeeded, but"},
		{"a task fails", `handshake 2025-11-25 - {"tools":{},"tasks":{}}` + "\n" + call + result + `> {@"id":2,"method":"tasks/get","params":{"taskId":"t"}}
< {@"id":2,"result":{"taskId":"t","status":"failed","statusMessage":"disk full",$TIMES}}
` + end, wire.OutcomeFlawed, "", "disk full"},
		{"still open", start + call + result, wire.OutcomeOpen, "", "still open, or mcpmitm was killed"},
		{"still waiting", start + call, wire.OutcomeUnfinished, "", "the tool a has no answer so far"},
		{"stopped in a call", start + call + "close shutdown", wire.OutcomeUnfinished, "", "had no answer when the session ended"},
		{"one of two cancelled", start + call + cancel + second + end, wire.OutcomeWorked, "", "the client cancelled 1 request"},
		{"all cancelled", start + call + cancel + result + end, wire.OutcomeUnfinished, "", "no call succeeded"},
		{"a fault loses the answer", start + call + `<!drop {@"id":1,"result":{"content":[]}}` + "\n" + end,
			wire.OutcomeFaulted, wire.Proxy, "the fault drop, and the call of the tool a had no answer"},
		{"a fault makes the error", start + call + `<!tool-error {@"id":1,"result":{"content":[]}}` + "\n=<!tool-error " + failure + end,
			wire.OutcomeFaulted, wire.Proxy, "the fault tool-error"},
		{"a fault makes the client give up", start + call + `<!delay {@"id":1,"result":{"content":[]}}` + "\n" + cancel + end,
			wire.OutcomeFaulted, wire.Proxy, "was given up"},
		{"a fault changes the answer", start + call + `<!set {@"id":1,"result":{"content":[]}}
=<!set {@"id":1,"result":{"content":[],"x":1}}
` + end, wire.OutcomeFlawed, wire.Proxy, "fault set changed the traffic"},
		{"a fault only delays", start + call + `<!delay {@"id":1,"result":{"content":[]}}
=<!delay {@"id":1,"result":{"content":[]}}
` + end, wire.OutcomeWorked, "", "1 call succeeded"},
		{"a message is being held", start + held, wire.OutcomeUnfinished, "", "has no answer so far"},
		{"it is released", start + held + release(`{"content":[]}`) + end, wire.OutcomeWorked, "", "1 call succeeded"},
		{"it is edited", start + held + release(`{"content":[],"x":1}`) + end, wire.OutcomeFlawed, wire.Proxy, "fault hold changed the traffic"},
		{"it is dropped", start + held + `event {"type":"faults","of":6}`, wire.OutcomeFaulted, wire.Proxy, "the fault hold"},
		{"it is never released", start + held + end, wire.OutcomeFaulted, wire.Proxy, "the fault hold"},
		{"a broken rule", start + "< hello\n" + call + result + end, wire.OutcomeFlawed, wire.Server, "broke a rule"},
		{"a silenced rule", `header {"allow":["stdio.*"]}` + "\n" + start + "< hello\n" + call + result + end,
			wire.OutcomeWorked, "", "--allow silences it (stdio.noise)"},
		{"a gap", start + call + `event {"type":"gap","size":1}` + "\n" + end, wire.OutcomeUnknown, "", "went unseen"},
		{"a gap after it", start + call + result + end + "\n" + `event {"type":"gap","size":9}`, wire.OutcomeUnknown, "", "whole sessions"},
		{"a refused probe and a fall-back", "open stdio stdio\n> " + probe + `< {@"id":"d","error":{"code":-32601,"message":"no"}}
handshake 2025-11-25
` + call + result + end, wire.OutcomeWorked, "", "1 call succeeded"},
		{"a probe in a process of its own", "open stdio stdio\n> " + probe + `< {@"id":"d","error":{"code":-32601,"message":"no"}}
` + end, wire.OutcomeUnknown, "", "goes on in a new process"},
		{"a probe, and a handshake in another process", "open stdio stdio\n> " + probe + `< {@"id":"d","error":{"code":-32601,"message":"no"}}
close end
session s2
` + start + call + result + end, wire.OutcomeWorked, "", "Session s2 worked"},
		{"an ignored probe and a fall-back", "open stdio stdio\n> " + probe + "handshake 2025-11-25\n" + call + result + end,
			wire.OutcomeWorked, "", "1 call succeeded"},
		{"a fall-back in a new session", "open http http\nrequest d $MODERN=server/discover\n>d " + probe +
			"response d 400\nend server d\nsession s2\n" + onHTTP + `ask p {@"id":1,$CALL}}
response p $JSON
<p {@"id":1,"result":{"content":[]}}
end server p
event {"type":"end"}`, wire.OutcomeWorked, "", "Session s2 worked"},
		{"input is given", round + `> {@"id":2,` + modern + `,"requestState":"x"}}
< {@"id":2,"result":{$DONE,"content":[]}}
` + end, wire.OutcomeWorked, "", ": 1 call succeeded"},
		{"input is never given", round + end, wire.OutcomeFailed, "", "needed input"},
		{"a refused call is repeated", refused + `ask q {@"id":2,$CALL}}
response q $JSON
<q {@"id":2,"result":{"content":[]}}
end server q
close shutdown`, wire.OutcomeWorked, "", ": 1 call succeeded"},
		{"a token expires after a call", onHTTP + `ask o {@"id":9,$CALL}}
response o $JSON
<o {@"id":9,"result":{"content":[]}}
end server o
ask p {@"id":1,$CALL}}
response p 401
end server p
close shutdown`, wire.OutcomeFailed, "", "401"},
		{"a bridged probe in a process of its own", "open stdio http\n> " + probe + `request d $MODERN=server/discover from=proxy
response d 400
end server d
+< {@"id":"d","error":{"code":-32000,"message":"mcpmitm: the server answered HTTP 400"}}
close shutdown`, wire.OutcomeUnknown, "", "goes on in a new process"},
		{"a bridge reaches another API", `open stdio http
> {@"id":0,$INIT}
request i $POST from=proxy
response i $JSON
<i {"status":"ok"}
end server i
+< {@"id":0,"error":{"code":-32000,"message":"mcpmitm: no answer"}}
` + end, wire.OutcomeFailed, wire.Server, "check that the URL is that of an MCP server"},
		{"the client's Accept is refused", `open http http
request i POST Accept=application/json
>i {@"id":0,$INIT}
response i 406
end server i
` + end, wire.OutcomeFailed, wire.Client, "because the client's Accept header"},
		{"a call fails for a usual cause", start + call + `< {@"id":1,"error":{"code":1,"message":"[Errno 30] Read-only file system: 'a.gif'"}}
` + end, wire.OutcomeFailed, "", "the relative path a.gif, but was started in a read-only folder"},
		{"a call fails for its arguments", start + call + `< {@"id":1,"error":{"code":1,"message":"No such file or directory: 'a.gif'"}}
` + end, wire.OutcomeFailed, "", "ended in an error. It said"},
		{"no tools are declared", "open stdio stdio\nhandshake 2025-11-25 - {}\n" + `> {@"id":1,"method":"tools/list"}
< {@"id":1,"error":{"code":-32601,"message":"no"}}
` + end, wire.OutcomeFailed, "", "the server offers no tools"},
		{"a page of tools is never read", start + `> {@"id":9,"method":"tools/list"}
< {@"id":9,"result":{"tools":[{"name":"a",$OBJECT}}],"nextCursor":"2"}}
` + call + result + end, wire.OutcomeFlawed, wire.Client, "only some of the tools"},
		{"a bad tool", start + `> {@"id":9,"method":"tools/list"}
< {@"id":9,"result":{"tools":[{"name":"a"}]}}
` + end, wire.OutcomeFlawed, wire.Server, "tell its author: correct this tool's definition, since many clients drop all"},
		{"a hint for the user", start + call + "wait 1m\nend client\n" + end, wire.OutcomeFailed, wire.Server, "try again, and look in the log"},
		{"a refused call is not repeated", refused + "close shutdown", wire.OutcomeFailed, "", "429"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			tr := parseTranscript(t, test.name, test.transcript)
			got := judge(tr.header, tr.events).Accounts()[0]
			sideFits := test.side == "" && got.Check != "" || got.Side == test.side
			if got.Outcome != test.outcome || !sideFits || !strings.Contains(got.String(), test.words) {
				t.Errorf("got %s of %q: %s\nwant %s of %q with %q", got.Outcome, got.Side, got, test.outcome, test.side, test.words)
			}
		})
	}
}

// Whatever the conversation, a session with an error that nobody silenced is not said to have gone well.
func TestAccountsAgreeWithFindings(t *testing.T) {
	for _, tr := range transcripts(t) {
		checker := judge(tr.header, tr.events)
		for _, a := range checker.Accounts() {
			wentWell := a.Outcome == wire.OutcomeWorked || a.Outcome == wire.OutcomeOpen || a.Outcome == wire.OutcomeUnused
			for _, f := range checker.Findings() {
				check, _ := invariant.Lookup(f.ID)
				if wentWell && f.Session == a.Session && (f.Severity == wire.Error || check.Fatal) && check.Command == "" {
					t.Errorf("%s: despite %s: %s", tr.name, f.ID, a)
				}
			}
		}
	}
}

func TestAccountsOfManySessionsAreBoundedAndComplete(t *testing.T) {
	const sessions, failing = 2000, 1200
	var script strings.Builder
	for i := range sessions {
		answer := `"result":{}`
		if i == failing {
			answer = `"error":{"code":1,"message":"no"}`
		}
		fmt.Fprintf(&script, "session s%d\nopen stdio stdio\nhandshake 2025-11-25\n", i)
		fmt.Fprintf(&script, "> {@\"id\":1,\"method\":\"ping\"}\n< {@\"id\":1,%s}\nclose end\n", answer)
	}
	tr := parseTranscript(t, "many", script.String())
	accounts := judge(tr.header, tr.events).Accounts()
	counted := 0
	for _, a := range accounts {
		counted += a.Count
	}
	if counted != sessions || len(accounts) > 400 || accounts[0].Session != fmt.Sprint("s", failing) {
		t.Errorf("%d accounts stand for %d sessions, and the first is: %s", len(accounts), counted, accounts[0])
	}
}

func TestARequestMayBeRepeatedWithOtherCredentialsInAnotherSession(t *testing.T) {
	attempt := func(session, method, answer string) string {
		return fmt.Sprintf("session %s\nopen http http\nrequest %[1]s $POST $V=2025-11-25 caller=%[1]s\n>%[1]s {@\"id\":1,%s}\n%s\nend server %[1]s\n",
			session, method, answer)
	}
	const call, other, ping = `$CALL}`, `"method":"tools/call","params":{"name":"b"}`, `"method":"ping"`
	for _, c := range []struct {
		denied, served, result string
		want                   wire.Outcome
	}{
		{call, call, `{"content":[]}`, wire.OutcomeUnused},
		{ping, ping, `{}`, wire.OutcomeUnused},
		{call, other, `{"content":[]}`, wire.OutcomeFailed},
	} {
		tr := parseTranscript(t, "", attempt("old", c.denied, "response old 401")+"close shutdown\n"+
			attempt("new", c.served, "response new $JSON\n<new {@\"id\":1,\"result\":"+c.result+"}")+"close shutdown")
		checker := judge(tr.header, tr.events)
		for _, a := range checker.Accounts() {
			if a.Session == "old" && a.Outcome != c.want || a.Session == "new" && a.Outcome != wire.OutcomeWorked {
				t.Errorf("%s, then %s: %+v", c.denied, c.served, a)
			}
		}
		if found := checker.Findings(); len(found) > 0 || len(checker.Accounts()) != 2 {
			t.Errorf("%s, then %s: %+v", c.denied, c.served, found)
		}
	}
}
