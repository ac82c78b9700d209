// Signer is a client that signs in with OAuth, with one chosen bug, or none. It shares no code with mcpmitm. It makes two calls
// one after the other, and then three at once.
//
//	signer BUG URL
package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"
)

var (
	bug, server string
	session     string
	web         = &http.Client{Timeout: 20 * time.Second}
)

var errStartOver = errors.New("starting over")

func main() {
	bug, server = os.Args[1], os.Args[2]
	if bug == "follows-redirects" {
		web.CheckRedirect = func(r *http.Request, via []*http.Request) error {
			r.Header = via[0].Header
			return nil
		}
	}
	err := converse()
	if errors.Is(err, errStartOver) {
		err = converse()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("done")
}

func converse() error {
	session = ""
	for _, body := range []string{
		`"id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"signer","version":"1"}}`,
		`"method":"notifications/initialized"`,
		`"id":2,"method":"tools/call","params":{"name":"counter_inc","arguments":{}}`,
		`"id":3,"method":"tools/call","params":{"name":"add_numbers","arguments":{"a":1,"b":2}}`,
	} {
		if err := send(body, currentToken()); err != nil {
			return err
		}
	}
	var calls sync.WaitGroup
	failures, token := make([]error, 3), currentToken() // all begin with this token, however late one of them starts
	for i := range failures {
		calls.Go(func() {
			failures[i] = send(fmt.Sprintf(`"id":%d,"method":"tools/call","params":{"name":"sleep_ms","arguments":{"ms":%d}}`, 4+i, 300+i), token)
		})
	}
	calls.Wait()
	return errors.Join(failures...)
}

// send makes a request, and again with a new token if it is refused.
func send(body, used string) error {
	for try := 1; ; try++ {
		resp, err := post(`{"jsonrpc":"2.0",`+body+`}`, used)
		switch {
		case err != nil:
			return err
		case resp.StatusCode < 300:
			return nil
		case resp.StatusCode != 401 && resp.StatusCode != 403, try == 3 && bug != "loops", bug == "no-oauth",
			bug == "never-refreshes" && used != "":
			return errors.New(resp.Status)
		}
		if err := replaceToken(used, resp); err != nil {
			return err
		}
		if used != "" && (bug == "starts-over" || bug == "starts-over-if-refused-twice" && try == 2) {
			return errStartOver
		}
		used = currentToken()
	}
}

func post(body, token string) (*http.Response, error) {
	r, err := http.NewRequest("POST", server, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header = http.Header{"Accept": {"application/json, text/event-stream"}, "Content-Type": {"application/json"}}
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	if session != "" {
		r.Header.Set("Mcp-Session-Id", session)
		r.Header.Set("Mcp-Protocol-Version", "2025-11-25")
	}
	resp, err := web.Do(r)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if session == "" {
		session = resp.Header.Get("Mcp-Session-Id")
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return resp, err
}
