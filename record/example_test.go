package record_test

import (
	"bytes"
	"fmt"
	"log"
	"regexp"
	"strings"

	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// A message comes back from a recording exactly as it was spelt. To read a file, use Open in place of NewReader.
func Example() {
	var file bytes.Buffer
	w := record.NewWriter(&file, record.Header{}, nil)
	for i, e := range []*wire.Event{
		wire.MessageEvent("s1", wire.Client, `{"jsonrpc":"2.0", "id":1.0, "method":"ping"}`),
		wire.MessageEvent("s1", wire.Server, `listening on stdio`),
	} {
		e.Seq = int64(i + 1)
		if err := w.Write(e); err != nil {
			log.Fatal(err)
		}
	}
	if err := w.Flush(); err != nil {
		log.Fatal(err)
	}

	r, err := record.NewReader(&file, "example")
	if err != nil {
		log.Fatal(err)
	}
	for e, err := range r.Events() {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(e.Seq, e.From, e.Message.Kind, e.Message.Raw)
	}
	// Output:
	// 1 client request {"jsonrpc":"2.0", "id":1.0, "method":"ping"}
	// 2 server invalid listening on stdio
}

func ExampleRedact() {
	const recording = `{"format":"mcpmitm/1"}
{"type":"message","from":"client","message":{"params":{"arguments":{"email":"ann@example.com","password":"hunter2"}}}}`
	open := func() (*record.Reader, error) { return record.NewReader(strings.NewReader(recording), "example") }

	var shared strings.Builder
	done, err := record.Redact(&shared, open, []string{"params.arguments.email"})
	if err != nil {
		log.Fatal(err)
	}
	// Placeholders differ from run to run.
	_, arguments, _ := strings.Cut(shared.String(), `"arguments":`)
	fmt.Println(done.Replaced, regexp.MustCompile(record.Placeholder).ReplaceAllString(arguments, "…"))
	// Output: 2 {"email":"…","password":"…"}}}}
}
