package sessions_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions"
)

// The server answers both calls at once, but a fault drops the second answer, and its caller gives up after a second.
func ExampleHistory() {
	const recording = `{"format":"mcpmitm/1"}
{"time":"2026-12-25T10:00:00.00Z","type":"message","from":"client","message":{"jsonrpc":"2.0","id":1,"method":"ping"}}
{"time":"2026-12-25T10:00:00.01Z","type":"message","from":"server","message":{"jsonrpc":"2.0","id":1,"result":{}}}
{"time":"2026-12-25T10:00:01.00Z","type":"message","from":"client","message":{"jsonrpc":"2.0","id":2,"method":"tools/list"}}
{"time":"2026-12-25T10:00:01.01Z","type":"message","from":"server","faults":["drop"],"message":{"jsonrpc":"2.0","id":2,"result":{}}}
{"time":"2026-12-25T10:00:02.00Z","type":"message","from":"client","message":{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}}
`
	in, err := record.NewReader(strings.NewReader(recording), "example")
	if err != nil {
		log.Fatal(err)
	}
	history := sessions.History{OnEnd: func(call *sessions.Call) {
		fmt.Println(call.Method, call.Outcome, "after", call.Waited(), call.Faults)
	}}
	for e, err := range in.Events() {
		if err != nil {
			log.Fatal(err)
		}
		history.Add(e)
	}
	history.Finish()
	// Output:
	// ping succeeded after 10ms []
	// tools/list cancelled after 1s [drop]
}
