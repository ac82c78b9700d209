package main

import (
	"strings"
	"testing"
)

// Choosing the server only describes it, so nothing is sent whatever the guard does.
func TestGauntletNeedsAllowHost(t *testing.T) {
	var f gauntletFlags
	f.target.url = "http://server.invalid/mcp"
	if err := f.chooseServer(&app{}, nil); err == nil || !strings.Contains(err.Error(), "--allow-host server.invalid") {
		t.Errorf("got %v", err)
	}
	f.allowHosts = []string{"server.invalid"}
	if err := f.chooseServer(&app{}, nil); err != nil {
		t.Error(err)
	}
}
