package quirk

import (
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestAQuirkIsAdviceThatNamesItsSDK(t *testing.T) {
	got := NullCursor.Advice(wire.Place{Session: "s2", Seq: 9})
	if got.Severity != wire.Advice || got.Session != "s2" || got.Seq != 9 || !strings.Contains(got.Message, "TypeScript SDK") {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyANullCursorExcusesAnInternalError(t *testing.T) {
	for params, want := range map[string]bool{`{"cursor":null}`: true, `{"cursor":"null"}`: false, `{}`: false} {
		request := wire.Parse(wire.BuildRequest("1", "tools/list", params))
		if IsNullCursor(&request, wire.CodeInternalError) != want || IsNullCursor(&request, wire.CodeInvalidParams) {
			t.Errorf("%s: want %v", params, want)
		}
	}
}

func TestOnlyANumberInQuotesIsConverted(t *testing.T) {
	for given, want := range map[[2]string]bool{
		{"integer", `"7"`}: true, {"number", `"-1.5"`}: true,
		{"integer", `"1.5"`}: false, {"number", `"NaN"`}: false, {"number", `"seven"`}: false, {"number", `7`}: false, {"array", `"7"`}: false,
	} {
		if IsQuotedNumber(given[0], given[1]) != want {
			t.Errorf("%v: want %v", given, want)
		}
	}
}
