package mutate_test

import (
	"fmt"
	"log"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// An engine is stepped with messages and with the time, and says what to deliver.
func Example() {
	spec, err := mutate.ParseFor("delay on=request tool=search by=2s", wire.Stdio, wire.Stdio)
	if err != nil {
		log.Fatal(err)
	}
	start := time.Unix(0, 0)
	engine := mutate.NewEngine(1, false)
	engine.Add(spec, start)

	link := &mutate.Link{Session: sessions.New("s1", start), Client: wire.Stdio, Server: wire.Stdio}
	request := wire.Parse(wire.BuildRequest("1", "tools/call", `{"name":"search"}`))
	engine.Message(mutate.Packet{Message: request, From: wire.Client, Link: link}, start)

	due, _ := engine.Next()
	for _, action := range engine.Tick(due) {
		if action.Verb == mutate.Deliver {
			fmt.Println("after", due.Sub(start), action.Packet.Message.Raw)
		}
	}
	// Output: after 2s {"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search"}}
}

// What a fault in a recording may have caused is asked of the fault.
func ExampleEffectsOf() {
	for _, name := range []string{"respell", "kill"} {
		effects := mutate.EffectsOf(name)
		fmt.Println(name, effects.Has(mutate.Legal), effects.Has(mutate.EndsConnection))
	}
	// Output:
	// respell true false
	// kill false true
}
