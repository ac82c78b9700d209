package framing_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/framing"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestAnOversizeFrameKeepsItsOutlineHoweverItIsCut(t *testing.T) {
	long := strings.Repeat(`x\"}\\`, 500)
	for text, want := range map[string]string{
		`{"result":{"id":1,"a":["` + long + `"]},"id":"7\""}`:      `{"result":{},"id":"7\""}`,
		`{"id":7,"method":"m","params":"` + long + `"}`:            `{"id":7,"method":"m","params":""}`,
		`[{"id":1,"result":["` + long + `"]},{"id":2,"error":{}}]`: `[{"id":1,"result":[]},{"id":2,"error":{}}]`,
		`data: {"result":{"a":"` + long + `"},"id":1}`:             `data: {"result":{},"id":1}`,
	} {
		for _, size := range []int{1, 7, 1 << 20} {
			f := framing.Framer{Split: wire.Lines{}, Limit: 100, Outlines: true}
			var got []string
			for chunk := range slices.Chunk([]byte(text+"\n"+text+"\n"), size) {
				for _, frame := range f.Feed(chunk) {
					got = append(got, frame.Outline)
				}
				f.Ahead(false)
			}
			if !slices.Equal(got, []string{want + "\n", want + "\n"}) {
				t.Errorf("in pieces of %d: got %q, want %q twice", size, got, want)
			}
		}
	}
	if got := framing.Outline(strings.Repeat("x", 1<<20)); got != "" {
		t.Errorf("kept %d bytes of noise", len(got))
	}
}
