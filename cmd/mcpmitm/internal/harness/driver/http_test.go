package driver_test

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/proxy"
)

func TestFailuresOfHTTPAreKnownWhateverTheBody(t *testing.T) {
	for _, test := range []struct {
		status      int
		body, after string // of the first response; the second is a result
		err         error
		ok          bool
		reported    int
	}{
		{status: 429, body: `{"jsonrpc":"2.0","id":1,"error":{"code":-32000,"message":"slow down"}}`, ok: true},
		{status: 503, body: `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"full","data":{}}}`, ok: true},
		{status: 429, body: `{"jsonrpc":"2.0","id":1,"error":{"code":-32000,"message":"slow down"}}`, after: "7200", err: driver.ErrBusy, reported: 429},
		{status: 404, body: `{"jsonrpc":"2.0","id":1,"error":{"code":-32001,"message":"no such session"}}`, reported: 404},
		{status: 200, body: `{"jsonrpc":"2.0","id":1,"error":{"code":-32000,"message":"mcpmitm: cannot reach the server: of its own"}}`},
		{status: 200, err: driver.ErrDropped},
		{err: driver.ErrUnreachable},
	} {
		var asked atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			switch {
			case asked.Swap(true):
				_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":1,"result":{}}`)
			case test.status == 0:
				panic(http.ErrAbortHandler)
			default:
				w.Header().Set("Retry-After", test.after)
				w.WriteHeader(test.status)
				_, _ = io.WriteString(w, test.body)
			}
		}))
		p, err := proxy.New(proxy.Options{Target: proxy.Target{URL: server.URL}})
		if err != nil {
			t.Fatal(err)
		}
		conn, err := p.Dial(nil)
		if err != nil {
			t.Fatal(err)
		}
		c := driver.New(conn, driver.Options{Timeout: time.Hour})
		if r := c.Call(t.Context(), "ping", ""); !errors.Is(r.Err, test.err) || r.OK() != test.ok || r.Status() != test.reported {
			t.Errorf("%+v: got %+v", test, r)
		}
		c.Close()
		p.Close()
		server.Close()
	}
}

func connectTo(t *testing.T, url string) error {
	p, err := proxy.New(proxy.Options{Target: proxy.Target{URL: url}})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	c, err := driver.Connect(t.Context(), func() (driver.Conn, error) { return p.Dial(nil) }, driver.Options{Timeout: time.Hour})
	if err == nil {
		c.Close()
	}
	return err
}

func TestConnectDoesNotWaitForABadCertificateToMend(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	err := connectTo(t, server.URL)
	if !errors.Is(err, driver.ErrUnreachable) || !errors.As(err, new(*tls.CertificateVerificationError)) {
		t.Errorf("got %v", err)
	}
}

func TestARefusedHandshakeQuotesTheServer(t *testing.T) {
	for body, want := range map[string]string{
		"no entry": "the server refused: the server answered HTTP 403 Forbidden: no entry",
		`{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"mcpmitm: not ours"}}`: "the server refused: mcpmitm: not ours",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, body, http.StatusForbidden)
		}))
		if err := connectTo(t, server.URL); !errors.Is(err, driver.ErrRefused) || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		server.Close()
	}
}
