package main

import (
	"strings"
	"testing"
)

func TestTheCommandAgainKeepsFlagsAndDropsSecrets(t *testing.T) {
	for given, want := range map[string]string{
		"--probe leak --seed 3 --pty --allow a,b --format json -- ./server --token hunter2hunter2": "" +
			"--probe counter --allow a --allow b --pty -- ./server --token",
		"--url http://user:hunter2hunter2@localhost/mcp --bearer hunter2hunter2 --timeout 3s": "" +
			`--probe counter --bearer "${MCPMITM_BEARER:?}" --timeout 3s --url `,
	} {
		cmd := tortureCommand(&app{})
		cmd.SetContext(t.Context())
		if err := cmd.ParseFlags(strings.Fields(given)); err != nil {
			t.Fatal(err)
		}
		got := commandAgain(cmd, cmd.Flags().Args()).With("probe", "counter").String()
		if !strings.HasPrefix(got, "mcpmitm torture "+want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s gives %s", given, got)
		}
	}
}
