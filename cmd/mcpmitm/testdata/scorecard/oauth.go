package main

import (
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// scoreSignIns runs the clients that have OAuth of their own through gauntlet --oauth.
func scoreSignIns(mcpmitm, dir string) {
	goSDK := filepath.Join(dir, "go-sdk-oauth")
	output("go", "build", "-o", goSDK, "./testdata/scorecard/go-sdk-oauth")
	totals, remarks := totalsHead, "| client | verdict | under | at | it |\n|-|-|-|-|-|\n"
	for _, s := range []sdk{
		{"Go", module(".", "github.com/modelcontextprotocol/go-sdk"), []string{goSDK}},
		npm("sdk", "scorecard-oauth.mjs"), npm("client", "scorecard-oauth.mjs"),
	} {
		path := filepath.Join(dir, strings.ReplaceAll(s.name, " ", "-")+"-OAuth.json")
		flags := []string{"--oauth", "--server", human.ShellJoin(mcpmitm, "demo", "server"), "--"}
		runs := gauntlet(mcpmitm, path, slices.Concat(flags, s.command, []string{"{url}"}))
		totals += fmt.Sprintf("| %s | %s | HTTP | %s |\n", s.name, s.version, total(runs))
		for _, r := range runs {
			if r.Advice {
				r.Verdict += " (advice)"
			}
			if r.Advice || !r.OK {
				remarks += fmt.Sprintf("| %s | %s | `%s` | %s | %s |\n", s.name, r.Verdict, r.Form, r.Place, r.Evidence)
			}
		}
	}
	write("OAuth results", totals+"\n"+remarks)
	log.Println("wrote", page, "from the reports in", dir)
}
