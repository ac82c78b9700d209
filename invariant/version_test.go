package invariant_test

import (
	"strings"
	"testing"
)

func TestWhatCannotBeJudgedIsSaid(t *testing.T) {
	for body, want := range map[string]string{
		"handshake 2025-11-25": "",
		"handshake 1.0":        `the rules of revision "1.0"`,
		"handshake 2099-01-01": `the rules of revision "2099-01-01"`,
		"handshake 2026-07-28": `the rules of revision "2026-07-28"`,

		`> {@"id":1,$CALL,"_meta":{"io/protocolVersion":"2099-01-01"}}}
< {@"id":1,"result":{$DONE,"content":[]}}`: `the rules of revision "2099-01-01"`,

		`> {@"id":1,$CALL,"_meta":{"io/protocolVersion":"2099-01-01"}}}
< {@"id":1,"error":{"code":-32022,"message":"no","data":{"supported":["2026-07-28"],"requested":"2099-01-01"}}}`: "",

		`request p $POST caller=a
>p {@"id":1,$CALL,"_meta":{$EXTENDED}}}
<p {@"id":1,"result":{"resultType":"task",$T1,"status":"working",$TIMES}}
session s2
request q $POST caller=b
>q {@"id":1,"method":"tasks/get","params":{$T1,"_meta":{$EXTENDED}}}
<q {@"id":1,"result":{$DONE,$T1,"status":"working",$TIMES}}`: "whether tasks are kept from other callers",
	} {
		tr := parseTranscript(t, "", body)
		var got []string
		for _, untested := range judge(tr.header, tr.events).NotTested() {
			got = append(got, untested.What)
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s\ngot %q, want %q", body, got, want)
		}
	}
}
