package proxy_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/mcpmitm/mcpmitm/proxy"
)

// channels is a transport of the user's own: anything that can read, write and close.
type channels struct {
	in  <-chan []byte
	out chan<- []byte
}

func (c channels) Read() ([]byte, error) {
	if message, ok := <-c.in; ok {
		return message, nil
	}
	return nil, io.EOF
}

func (c channels) Write(message []byte) error {
	c.out <- message
	return nil
}

func (c channels) Close() error { return nil }

// A client and a server on transports that mcpmitm knows nothing about. The server answers with an id of the wrong type.
func ExampleConn() {
	openServer := func() (proxy.Conn, error) {
		near, far := proxy.Pipe()
		go func() {
			defer far.Close()
			if _, err := far.Read(); err == nil {
				_ = far.Write([]byte(`{"jsonrpc":"2.0","id":"7","result":{}}`))
			}
		}()
		return near, nil
	}
	p, err := proxy.New(proxy.Options{Target: proxy.Target{Open: openServer}})
	if err != nil {
		log.Fatal(err)
	}

	requests, responses := make(chan []byte, 1), make(chan []byte, 1)
	requests <- []byte(`{"jsonrpc":"2.0","id":7,"method":"ping"}`)
	close(requests)
	if err := p.Serve(context.Background(), channels{requests, responses}); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", <-responses)
	for _, f := range p.Close().Findings {
		fmt.Println(f.Side, f.ID)
	}
	// Output:
	// {"jsonrpc":"2.0","id":"7","result":{}}
	// server rpc.id-type-changed
}

// The proxy as middleware around a server's own handler, with a fault on the second call.
func Example_middleware() {
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"jsonrpc":"2.0","id":1,"result":{}}`)
	})
	p, err := proxy.New(proxy.Options{Target: proxy.Target{Handler: handler}, Faults: []string{"wrong-id as=next nth=2"}})
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	server := httptest.NewServer(p)
	defer server.Close()

	for range 2 {
		resp, err := server.Client().Post(server.URL, "application/json", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
		if err != nil {
			log.Fatal(err)
		}
		body, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		fmt.Printf("%s\n", body)
	}
	// Output:
	// {"jsonrpc":"2.0","id":1,"result":{}}
	// {"jsonrpc":"2.0","id":2,"result":{}}
}
