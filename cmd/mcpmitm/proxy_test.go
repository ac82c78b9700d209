package main

import (
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func TestBridgeWithNothingToBridgeIsIgnoredAloud(t *testing.T) {
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}` + "\n"
	got := testkit.Run(t, ping, "--bridge", "--", testkit.Binary(t), "demo", "server")
	if got.Code != 0 || !strings.Contains(got.Stdout, `"id":1`) || !strings.Contains(got.Stderr, "--bridge is ignored") {
		t.Errorf("%+v", got)
	}
}
