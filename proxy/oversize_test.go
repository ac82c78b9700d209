package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestAPaddedMessageIsDeliveredAndRecordedWhole(t *testing.T) {
	t.Run("alone", func(t *testing.T) { testPadding(t, nil, nil) })
	throttled := []string{"throttle on=request rate=256MiB", "throttle rate=256MiB"}
	t.Run("throttled first", func(t *testing.T) { testPadding(t, throttled, nil) })
	t.Run("throttled later", func(t *testing.T) { testPadding(t, nil, throttled) })
	t.Run("split", func(t *testing.T) { testPadding(t, []string{"respell on=request as=split", "respell as=split"}, nil) })
}

func testPadding(t *testing.T, before, after []string) {
	const size = 300_000
	padded := func(raw string) string { return "{" + strings.Repeat(" ", size-len(raw)) + raw[1:] }
	got := make(chan string, 1)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || r.ContentLength != size {
			t.Errorf("the server was promised %d bytes: %v", r.ContentLength, err)
		}
		got <- string(body)
		reply(w, pong(1))
	})
	faults := []string{fmt.Sprint("oversize on=request size=", size), fmt.Sprint("oversize size=", size)}
	r := newRig(t, proxy.Options{Target: proxy.Target{URL: url}, Faults: slices.Concat(before, faults, after)})
	resp := send(t, http.MethodPost, r.listen(), ping(1))
	if readAll(t, resp.Body) != padded(pong(1)) || resp.ContentLength != size || <-got != padded(ping(1)) {
		t.Error("a peer did not get the padded message")
	}
	recorded := r.seen(wire.EventDelivery)
	if len(recorded) != 2 || recorded[0].Message.Raw != padded(ping(1)) || recorded[1].Message.Raw != padded(pong(1)) {
		t.Errorf("the %d deliveries were not recorded as they were made", len(recorded))
	}
}
