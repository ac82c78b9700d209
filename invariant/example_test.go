package invariant_test

import (
	"fmt"

	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// A checker needs no proxy and no recording: give it an event for each message, in order.
func Example() {
	request := wire.Parse(`{"jsonrpc":"2.0","id":7,"method":"ping"}`)
	response := wire.Parse(`{"jsonrpc":"2.0","id":"7","result":{}}`)

	checker := invariant.New(wire.Header{})
	checker.Observe(&wire.Event{Type: wire.EventMessage, Session: "s1", From: wire.Client, Message: request})
	checker.Observe(&wire.Event{Type: wire.EventMessage, Session: "s1", From: wire.Server, Message: response})
	checker.Observe(wire.MessageEvent("s1", wire.Server, "Listening on stdio")) // parses and builds in one step
	checker.Finish()

	for _, f := range checker.Findings() {
		fmt.Printf("%s %s (%s, seq %d): %s\n", f.Severity, f.ID, f.Side, f.Seq, f.Message)
	}
	// Output:
	// error rpc.id-type-changed (server, seq 2): request 7 (ping) was answered as "7"
	// error stdio.noise (server, seq 3): a line is not a protocol message: Listening on stdio
}
