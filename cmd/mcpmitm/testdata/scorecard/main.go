// Scorecard runs the SDKs' clients through the gauntlet, and writes the results into docs/scorecard.md. Run it from the
// top of the repository, after npm ci in testdata/node:
//
//	go run ./cmd/mcpmitm/testdata/scorecard -python PATH
//
// PATH is a Python that has the mcp package. Reports are kept in the -reports folder, and one that is there is not made again.
// With -oauth it makes only the tables of the OAuth gauntlet, and needs no Python. With -agents FOLDER it makes only those of the
// agents, which it installs into that folder.
package main

import (
	"bufio"
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
)

const (
	page = "docs/scorecard.md"

	totalsHead   = "| client | version | transport | runs | survived | gave up in time | skipped | advice | flaky | problems |\n|-|-|-|-:|-:|-:|-:|-:|-:|-:|\n"
	problemsHead = "| client | transport | verdict | under |\n|-|-|-|-|\n"
)

type sdk struct {
	name, version string
	command       []string
}

func main() {
	python := flag.String("python", "python3", "a Python that has the mcp package")
	reports := flag.String("reports", "", "the folder for reports and recordings (default: a new temporary one)")
	oauth := flag.Bool("oauth", false, "make the tables of the OAuth gauntlet, in place of the others")
	agentsFolder := flag.String("agents", "", "make the tables of the agents in place of the others, and install them into this folder")
	flag.Parse()
	dir := *reports
	if dir == "" {
		dir = must(os.MkdirTemp("", "scorecard-"))
	}
	dir = must(filepath.Abs(dir))
	mcpmitm := filepath.Join(dir, "mcpmitm")
	goSDK, mcpGo := filepath.Join(dir, "go-sdk"), filepath.Join(dir, "mcp-go")
	output("go", "build", "-o", mcpmitm, "./cmd/mcpmitm")
	if *agentsFolder != "" {
		scoreAgents(mcpmitm, dir, *agentsFolder)
		return
	}
	if *oauth {
		scoreSignIns(mcpmitm, dir)
		return
	}
	output("go", "build", "-o", goSDK, "./testdata/scorecard/go-sdk")
	output("go", "build", "-C", "testdata/scorecard/mcp-go", "-o", mcpGo, ".")
	sdks := []sdk{
		{"Go", module(".", "github.com/modelcontextprotocol/go-sdk"), []string{goSDK}},
		{"mcp-go", module("testdata/scorecard/mcp-go", "github.com/mark3labs/mcp-go"), []string{mcpGo}},
		npm("sdk", "scorecard.mjs"), npm("client", "scorecard.mjs"),
		{"Python", output(*python, "-c", `import importlib.metadata as m; print(m.version("mcp"))`), []string{*python, "testdata/scorecard/client.py"}},
	}

	server := exec.Command(mcpmitm, "demo", "server", "--listen", "0")
	said := bufio.NewReader(must(server.StderrPipe()))
	check(server.Start())
	defer server.Process.Kill()
	url := strings.Fields(must(said.ReadString('\n')))
	command := "--server=" + human.ShellJoin(mcpmitm, "demo", "server")
	transports := []struct {
		name, address string
		flags         []string
	}{
		{"stdio", "{server}", []string{command}},
		{"HTTP", "{url}", []string{"--url", url[len(url)-1]}},
		{"HTTP without event ids", "{url}", []string{command, "--only=cut"}},
	}

	totals, problems := totalsHead, problemsHead
	for _, s := range sdks {
		for _, t := range transports {
			path := filepath.Join(dir, strings.ReplaceAll(s.name+" "+t.name, " ", "-")+".json")
			runs := gauntlet(mcpmitm, path, slices.Concat([]string{"--at", "tools/call"}, t.flags, []string{"--"}, s.command, []string{t.address}))
			totals += fmt.Sprintf("| %s | %s | %s | %s |\n", s.name, s.version, t.name, total(runs))
			problems += list(s.name+" | "+t.name, runs)
		}
	}
	write("results", totals+"\n"+problems)
	log.Println("wrote", page, "from the reports in", dir)
}

func npm(name, script string) sdk {
	version := npmVersion("testdata/node", "@modelcontextprotocol/"+name)
	return sdk{"TypeScript " + name, version, []string{"node", "testdata/node/" + script, name}}
}

func npmVersion(dir, name string) string {
	return output("node", "-p", `require("./`+dir+`/node_modules/`+name+`/package.json").version`)
}

func module(dir, path string) string {
	return output("go", "list", "-C", dir, "-m", "-f", "{{.Version}}", path)
}

// gauntlet returns the runs of the report at path, which it makes unless it is there.
func gauntlet(mcpmitm, path string, args []string) report.Runs {
	if _, err := os.Stat(path); err != nil {
		log.Println("making", filepath.Base(path))
		output(append([]string{mcpmitm, "gauntlet", "--deadline", "30s", "--grace", "4s", "--save", filepath.Dir(path),
			"--fail-on", "never", "--output", path}, args...)...)
	}
	return read(path).Runs
}

func read(path string) *report.Report {
	file := must(os.Open(path))
	defer file.Close()
	return must(report.Read(file, path))
}

// write replaces the part of the page that has a name.
func write(name, text string) {
	start, end := "<!-- "+name+" -->\n", "<!-- end of "+name+" -->\n"
	before, rest, _ := strings.Cut(string(must(os.ReadFile(page))), start)
	_, after, _ := strings.Cut(rest, end)
	check(os.WriteFile(page, []byte(before+start+text+end+after), 0o666))
}

func total(runs report.Runs) string {
	counts := map[string]int{}
	for _, r := range runs {
		switch {
		case !r.OK:
			counts["problem"]++
		case r.Flaky:
			counts["flaky"]++
		case r.Advice:
			counts["advice"]++
		default:
			counts[r.Verdict]++
		}
	}
	return fmt.Sprintf("%d | %d | %d | %d | %d | %d | %d", len(runs),
		counts["survived"], counts["failed"], counts["skipped"], counts["advice"], counts["flaky"], counts["problem"])
}

// list gives a row for each verdict that had problems.
func list(who string, runs report.Runs) (rows string) {
	runs = slices.DeleteFunc(slices.Clone(runs), func(r report.Run) bool { return r.OK })
	slices.SortStableFunc(runs, func(a, b report.Run) int { return cmp.Compare(a.Verdict, b.Verdict) })
	var forms []string
	for i, r := range runs {
		forms = append(forms, "`"+r.Form+"`")
		if i+1 == len(runs) || runs[i+1].Verdict != r.Verdict {
			rows += fmt.Sprintf("| %s | %s | %s |\n", who, r.Verdict, strings.Join(forms, ", "))
			forms = nil
		}
	}
	return rows
}

func output(argv ...string) string {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stderr = os.Stderr
	return strings.TrimSpace(string(must(cmd.Output())))
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// check panics, so that the deferred stop of the server still happens.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
