package verify_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/replay"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/verify"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/record"
)

// compare verifies one conversation against a server that replays another, and so refuses any request that is not in it.
func compare(t *testing.T, recorded, live string) (result *report.Verification) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	open := func(lines string) *record.Reader {
		in, err := record.NewReader(strings.NewReader(testkit.Recording(lines)), "test")
		must(err)
		return in
	}
	server, err := replay.Load(transcript.Join("live", open(live)), replay.Options{Speed: 1, AsDelivered: true})
	must(err)
	verifier, err := verify.Load(transcript.Join("recorded", open(recorded)), verify.Options{Timeout: 30 * time.Second})
	must(err)
	synctest.Test(t, func(t *testing.T) {
		result, err = verifier.Run(t.Context(), func() (driver.Conn, error) { return server.Open(), nil })
	})
	must(err)
	return result
}

const issuing = `
	> {"id":1,"method":"tools/list"}
	< {"id":1,"result":{"nextCursor":"OLD-1"}}
	> {"id":2,"method":"tools/list","params":{"cursor":"OLD-1"}}
	< {"id":2,"result":{}}
	> {"id":3,"method":"tools/call"}
	< {"id":3,"result":{"requestState":"OLD-2","inputRequests":{"OLD-3":{}}}}
	> {"id":4,"method":"tools/call","params":{"requestState":"OLD-2","inputResponses":{"OLD-3":1}}}
	< {"id":4,"result":{"task":{"taskId":"OLD-task","createdAt":"OLD"}}}
	> {"id":5,"method":"tasks/get","params":{"taskId":"OLD-task"}}
	< {"id":5,"result":{"status":"working"}}
	MORE
	> {"id":6,"method":"tasks/get","params":{"taskId":"OLD-task"}}
	< {"id":6,"result":{"status":"completed","taskId":"OLD-task","text":"OLD-task is done"}}`

const asking = `
	> {"id":1,"method":"tools/call"}
	< {"id":0,"method":"elicitation/create","params":{"message":"Sure?"}}
	> {"id":0,"result":{"action":"decline"}}
	< {"id":1,"result":1}`

const plain = `
	> {"id":1,"method":"tools/call"}
	< {"id":1,"result":1}`

const three = plain + `
	> {"id":2,"method":"b"}
	< {"id":2,"result":2}
	> {"id":3,"method":"c"}
	< {"id":3,"result":3}`

func TestVerify(t *testing.T) {
	for _, c := range []struct {
		name, recorded, live, want string
		requests                   int
	}{
		{name: "what the server issues is carried over, and a slower task is waited for", requests: 5,
			recorded: strings.Replace(issuing, "MORE\n", "", 1),
			live: strings.NewReplacer("OLD", "NEW", "MORE", `> {"id":9,"method":"tasks/get","params":{"taskId":"NEW-task"}}
				< {"id":9,"result":{"status":"working"}}`).Replace(issuing)},
		{name: "the server's request is answered as recorded", recorded: asking, live: strings.Replace(asking, "Sure", "Really", 1),
			requests: 2, want: `2 elicitation/create params.message changed "Sure?" "Really?"`},
		{name: "the server no longer asks", recorded: asking, live: plain,
			requests: 2, want: `2 elicitation/create params removed {"message":"Sure?"} null`},
		{name: "the server now asks", recorded: plain, live: strings.Replace(asking, `"result":{"action":"decline"}`, `"error":{}`, 1),
			requests: 2, want: `0 elicitation/create params added null {"message":"Sure?"}`},
		{name: "an error for a result", recorded: plain, live: strings.Replace(plain, `"result":1`, `"error":{"code":1}`, 1),
			requests: 1, want: `2 tools/call result removed 1 null; 2 tools/call error added null {"code":1}`},
		{name: "silence costs one answer", recorded: three, live: strings.Replace(three, `< {"id":2`, `< "faults":["timeout"], {"id":2`, 1),
			requests: 3, want: `4 b result removed 2 null`},
		{name: "a crash is one difference", recorded: three, live: plain + "\n" + `> {"id":2,"method":"b"}` + "\n" + `"type":"exit","exit":{"code":1}`,
			requests: 3, want: `4 b result removed 2 null`},
		{name: "a call that was cancelled after its answer is compared, however coarse the clock", requests: 1,
			recorded: plain + "\n" + `> {"method":"notifications/cancelled","params":{"requestId":1}}`,
			live:     strings.Replace(plain, `"result":1`, `"result":2`, 1), want: `2 tools/call result changed 1 2`},
		{name: "a secret that is gone is a difference", requests: 1,
			recorded: strings.Replace(plain, `"result":1`, `"result":["REDACTED-0123abcd"]`, 1),
			live:     strings.Replace(plain, `"result":1`, `"result":[null]`, 1), want: `2 tools/call result.0 changed "REDACTED-0123abcd" null`},
		{name: "a secret may be anything", requests: 1,
			recorded: strings.Replace(plain, `"result":1`, `"result":["key REDACTED-0123abcd!","key REDACTED-0123abcd!"]`, 1),
			live:     strings.Replace(plain, `"result":1`, `"result":["key hush!","no key"]`, 1),
			want:     `2 tools/call result.1 changed "key REDACTED-0123abcd!" "no key"`},
		{name: "a failed probe, a refusal and a cancelled call are not compared, and ids of separate POSTs are kept apart", requests: 4, recorded: `
			> {"id":0,"method":"server/discover","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}}
			< {"id":0,"error":{"code":-32000}}
			> "session":"s2", {"id":0,"method":"initialize"}
			< "session":"s2", {"id":0,"result":0}
			> "session":"s3","stream":"x", {"id":1,"method":"b"}
			"type":"http.response","session":"s3","stream":"x","status":401
			> "session":"s3","stream":"a", {"id":1,"method":"b"}
			> "session":"s3","stream":"b", {"id":1,"method":"c"}
			< "session":"s3","stream":"b", {"id":1,"result":3}
			< "session":"s3","stream":"a", {"id":1,"result":2}
			> "session":"s3", {"id":2,"method":"tools/call"}
			> "session":"s3", {"method":"notifications/cancelled","params":{"requestId":2}}`,
			live: strings.Replace(three, `< {"id":2`, `< +1s {"id":2`, 1) + "\n" + `> {"id":0,"method":"initialize"}` + "\n" + `< {"id":0,"result":0}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := compare(t, c.recorded, c.live)
			var got []string
			for _, d := range result.Differences {
				got = append(got, fmt.Sprintf("%d %s %s %s %s %s", d.Seq, d.Method, d.Path, d.Change, d.Recorded, d.Got))
			}
			if strings.Join(got, "; ") != c.want || len(result.Requests) != c.requests {
				t.Errorf("got %q in %+v\nwant %q in %d requests", got, result.Requests, c.want, c.requests)
			}
		})
	}
}

func TestTextsAreShownWhereTheyDiffer(t *testing.T) {
	long := strings.Repeat("x", 500)
	answer := func(word string) string {
		return strings.Replace(plain, `"result":1`, `"result":["a\n`+word+`\nc","`+long+word+`"]`, 1)
	}
	got := (&report.Report{Verification: compare(t, answer("old"), answer("new"))}).Sections()[0].Cases[0].Detail
	for _, want := range []string{"   a\n  -old\n  +new\n   c\n", `recorded: "…` + long[:40] + `old"`} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in\n%s", want, got)
		}
	}
}
