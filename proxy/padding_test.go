package proxy

import (
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/mutate"
)

func TestPaddingIsWrittenButNotKept(t *testing.T) {
	frame := "{" + strings.Repeat(" ", 3*maxJoin+5) + `"a": 1}` + "\n"
	for _, style := range []mutate.Style{{Padded: true}, {Padded: true, Split: true}, {Padded: true, Rate: 20 * 100_000}} {
		var got strings.Builder
		p := &Proxy{}
		p.lock()
		q := p.newWriteQueue(&got, nil)
		q.addStyled(frame, style)
		kept := 0
		for _, op := range q.ops {
			kept += len(op.data)
		}
		q.waitEmpty()
		p.unlock()
		if kept > 100 || got.String() != frame || p.backlog != 0 {
			t.Errorf("%+v: kept %d bytes, wrote %d of %d, and left a backlog of %d", style, kept, got.Len(), len(frame), p.backlog)
		}
	}
}
