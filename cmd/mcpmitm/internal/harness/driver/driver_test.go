package driver_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// script is a server that answers each message with lines, in which ID stands for the message's id.
type script struct {
	answer func(m *wire.Message) string
	out    chan string
	closed chan struct{}
	got    []string
}

func newScript(answer func(*wire.Message) string) *script {
	return &script{answer: answer, out: make(chan string, 100), closed: make(chan struct{})}
}

func (s *script) Read() ([]byte, error) {
	select {
	case line := <-s.out:
		if line != "exit" {
			return []byte(line), nil
		}
	case <-s.closed:
	}
	return nil, io.EOF
}

func (s *script) Write(raw []byte) error {
	m := wire.Parse(string(raw))
	s.got = append(s.got, m.Raw)
	if m.Kind == wire.Request {
		for line := range strings.FieldsSeq(s.answer(&m)) {
			s.out <- strings.ReplaceAll(line, "ID", string(m.ID))
		}
	}
	return nil
}

func (s *script) Close() error { close(s.closed); return nil }

func TestConnectFindsTheEra(t *testing.T) {
	for probe, want := range map[string]wire.Revision{
		`{"id":ID,"result":{"supportedVersions":["2026-07-28"]}}`:               wire.Jul26,
		`{"id":ID,"result":{"supportedVersions":["2025-06-18"]}}`:               wire.Jun25,
		`{"id":ID,"error":{"code":-32601}}`:                                     wire.Jun25,
		`{"id":ID,"error":{"code":-32022,"data":{"supported":["2025-06-18"]}}}`: wire.Jun25,
		`{"id":ID,"result":{}}`:                                                 wire.Jun25,
		``:                                                                      wire.Jun25,
		`exit`:                                                                  wire.Jun25,
	} {
		synctest.Test(t, func(t *testing.T) {
			c, err := driver.Connect(t.Context(), func() (driver.Conn, error) {
				return newScript(func(m *wire.Message) string {
					if m.Method == "initialize" {
						return `{"id":ID,"result":{"protocolVersion":"2025-06-18"}}`
					}
					return probe
				}), nil
			}, driver.Options{Timeout: time.Minute})
			if err != nil {
				t.Fatalf("%s: %v", probe, err)
			}
			defer c.Close()
			if c.Revision != want {
				t.Errorf("%s: got %s", probe, c.Revision)
			}
		})
	}
}

func TestCallsEnd(t *testing.T) {
	for _, test := range []struct {
		answer string
		err    error
		sent   string
	}{
		{`noise {"id":99,"result":{}} [{"id":ID,"result":{}}]`, nil, ""},
		{`{"id":"ID","result":{}}`, nil, ""},
		{`{"id":ID,"result":{}} exit`, nil, ""},
		{`{"id":ID,"method":"ping"} {"id":ID,"result":{}}`, nil, `"id":1,"result":{}`},
		{`{"id":ID,"method":"roots/list"} {"id":ID,"result":{}}`, nil, `-32601`},
		{``, driver.ErrTimeout, `"requestId":1`},
		{`exit`, driver.ErrClosed, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := newScript(func(*wire.Message) string { return test.answer })
			c := driver.New(server, driver.Options{Timeout: time.Minute})
			err := c.Ping(t.Context())
			synctest.Wait()
			c.Close()
			if sent := strings.Join(server.got, "\n"); !errors.Is(err, test.err) || !strings.Contains(sent, test.sent) {
				t.Errorf("%s: got %v after sending %s", test.answer, err, sent)
			}
		})
	}
}

func TestToolsSurvivesACursorThatRepeats(t *testing.T) {
	c := driver.New(newScript(func(m *wire.Message) string {
		if m.Params == "" {
			return `{"id":ID,"result":{"tools":[{"name":"a","annotations":{"readOnlyHint":"true"}}],"nextCursor":"x"}}`
		}
		return `{"id":ID,"result":{"tools":[{"name":"b","annotations":{"readOnlyHint":true}}],"nextCursor":"x"}}`
	}), driver.Options{Timeout: time.Hour})
	defer c.Close()
	if tools, err := c.Tools(t.Context()); err != nil || len(tools) != 2 || tools[0].ReadOnly || !tools[1].ReadOnly {
		t.Errorf("got %+v, %v", tools, err)
	}
}

func TestModernRequestKeepsTheCallersMeta(t *testing.T) {
	m := wire.Parse(driver.Request(wire.Jul26, "1", "tools/call", driver.WithToken(driver.ToolParams("t", `{"_meta":{}}`), "7")))
	if m.Revision() != wire.Jul26 || m.Param("_meta.progressToken").Raw != "7" || m.Param("arguments").Raw != `{"_meta":{}}` {
		t.Error(m.Raw)
	}
}
