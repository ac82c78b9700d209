package fuzz

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func wantOnlyAdvice(t *testing.T, findings, advice []wire.Finding, says ...string) {
	t.Helper()
	for _, words := range says {
		if !slices.ContainsFunc(advice, func(a wire.Finding) bool { return strings.Contains(a.Message, words) }) {
			t.Errorf("no advice says %q: %+v", words, advice)
		}
	}
	if len(findings) > 0 {
		t.Errorf("%+v", findings)
	}
}

func TestAnErrorIsAFindingOnlyIfNobodyMeantIt(t *testing.T) {
	internal := func(text string) func(*wire.Message) string {
		return func(m *wire.Message) string { return wire.BuildError(m.ID, wire.CodeInternalError, text, "") }
	}
	isError := func(text string) func(*wire.Message) string {
		return func(m *wire.Message) string {
			return result(m, `{"isError":true,"content":[{"type":"text","text":`+wire.Quote(text)+`}]}`)
		}
	}
	for name, c := range map[string]struct {
		fail            func(*wire.Message) string
		finding, advice int
	}{
		"a bare -32603":           {internal("Internal error"), 1, 0},
		"an explained -32603":     {internal("give a file"), 0, 1},
		"a -32603 for a limit":    {internal("URI exceeds the length of 1000"), 0, 1},
		"a recovered panic":       {internal("panic recovered in read tool handler: invalid memory address"), 1, 0},
		"an exception as isError": {isError("Cannot read properties of undefined (reading 'trim')"), 1, 0},
		"a refusal as isError":    {isError("no"), 0, 0},
	} {
		r := fuzzFake(t, 60, func(m *wire.Message) string {
			if m.Tool() != "" && !m.Param("arguments.file").Exists() {
				return c.fail(m)
			}
			return succeed(m)
		})
		if len(r.Findings) != c.finding || len(r.Advice) != c.advice || c.finding > 0 && !strings.HasPrefix(r.Findings[0].Message, "read ") {
			t.Errorf("%s: %+v %+v", name, r.Findings, r.Advice)
		}
	}
}

func TestConvertingATypeIsAdviceAndSkippingARequiredPropertyIsNot(t *testing.T) {
	judgeAll := func(o *Options) { o.Allow = nil }
	r, _ := fuzzFakeWith(t, judgeAll, func(m *wire.Message) string {
		if m.Tool() != "" && !m.Param("arguments.file").Exists() {
			return result(m, `{"isError":true}`)
		}
		return succeed(m)
	})
	wantOnlyAdvice(t, r.Findings, r.Advice, "a value of the wrong type: read with")
	r, _ = fuzzFakeWith(t, judgeAll, succeed)
	if len(r.Findings) != 1 || r.Findings[0].ID != idAcceptedInvalid {
		t.Errorf("%+v", r.Findings)
	}
}

func TestWhatOnlyAnIllegalRequestShowsIsAdvice(t *testing.T) {
	protocol := func(o *Options) { o.Tools, o.Protocol, o.Runs = false, true, 80 }
	r, err := fuzzFakeWith(t, protocol, func(m *wire.Message) string {
		cursor := m.Param("cursor")
		switch {
		case m.Method == "prompts/list" && cursor.Raw == "null":
			return wire.BuildError(m.ID, wire.CodeInternalError, "no", "")
		case m.Method == "resources/list" && cursor.Type == gjson.Number:
			return wire.BuildError(m.ID, wire.CodeInternalError, "cursor.trim is not a function", "")
		case m.Method == "logging/setLevel" && m.Param("level").Type == gjson.Number:
			return ""
		}
		return result(m, "{}")
	})
	if err != nil {
		t.Fatal(err)
	}
	wantOnlyAdvice(t, r.Findings, r.Advice, "null cursor", "an exception on an illegal message", "illegal params unanswered")
}

func TestAQuickRunKeepsToItsTime(t *testing.T) {
	const latency = 500 * time.Millisecond
	r, err := fuzzFakeWith(t, func(o *Options) { o.Quick, o.Concurrency = true, 1 }, func(m *wire.Message) string {
		if m.Tool() != "" {
			time.Sleep(latency)
		}
		return succeed(m)
	})
	if calls := r.Tools[0].Calls; err != nil || calls < 10 || calls > int(quickTime/latency)+1 {
		t.Errorf("%v: %+v", err, r.Tools)
	}
	for schema, want := range map[string]bool{
		`{"properties":{"duration":{}}}`: true, `{"properties":{"timeout_ms":{}}}`: false, `{"properties":{"text":{}}}`: false,
	} {
		if hasWait(schema) != want {
			t.Errorf("%s: want %v", schema, want)
		}
	}
}

func TestALongTaskThatIsGivenManyStepsDoesNotHang(t *testing.T) {
	asked := false
	r, err := fuzzFakeWith(t, func(o *Options) { o.Only = []string{"work"} }, func(m *wire.Message) string {
		if m.Param("arguments.steps").Float() > 1e6 {
			asked = true
			return ""
		}
		return succeed(m)
	})
	if err != nil || !asked || len(r.Findings) > 0 {
		t.Errorf("%v, asked: %v, %+v", err, asked, r.Findings)
	}
}
