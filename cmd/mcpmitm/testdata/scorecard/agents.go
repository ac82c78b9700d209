package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const agentsDir = "testdata/agents"

// agent is a host, or a script of agentsDir on a framework.
type agent struct {
	name, host      string
	script, library string
}

var agents = []agent{
	{name: "Codex", host: "codex"},
	{name: "Gemini CLI", host: "gemini"},
	{name: "opencode", host: "opencode"},
	{name: "OpenAI Agents", script: "openai-agents.ts", library: "@openai/agents"},
	{name: "LangChain", script: "langchain.ts", library: "@langchain/mcp-adapters"},
	{name: "Vercel AI SDK", script: "vercel.ts", library: "@ai-sdk/mcp"},
}

// situation is one run of each agent against the practice server.
type situation struct {
	name   string
	server string   // a shell line, in which SERVER is the practice server; empty for just that
	faults []string // the last is what the situation is about
	http   bool
}

var (
	shapes    = situation{name: "each shape of result", server: "SERVER --shapes"}
	cleanHTTP = situation{name: "HTTP", http: true}

	situations = []situation{
		shapes,
		{name: "the server outlives its input", server: "SERVER --bug linger"},
		{name: "it also ignores SIGTERM", server: "trap '' TERM; SERVER; exec sleep 60"},
		{name: "its launcher's child lingers", server: "SERVER --bug linger; true"},
		{name: "an error on prompts/list", faults: []string{"error method=prompts/list"}},
		{name: "an error on tools/list", faults: []string{"error method=tools/list"}},
		{name: "a call runs, and gets no answer", faults: []string{"timeout tool=counter_inc"}},
		{name: "a call is answered twice", faults: []string{"duplicate tool=counter_inc"}},
		{name: "the server dies in a call", faults: []string{"kill tool=counter_inc"}},
		cleanHTTP,
		{name: "HTTP: a call's stream is cut", http: true, faults: []string{"cut tool=counter_inc nth=1"}},
		// Refusing server/discover makes an agent fall back to a revision that has sessions.
		{name: "HTTP: the session expires", http: true, faults: []string{"error method=server/discover code=-32601", "expire-session tool=counter_inc nth=1"}},
	}
)

// results holds one agent's reports, by the name of their situation.
type results map[string]*report.Report

// scoreAgents installs the agents into a folder, and runs each in every situation.
func scoreAgents(mcpmitm, dir, folder string) {
	output(agentsDir+"/install", folder, "all")
	var running sync.WaitGroup
	for _, a := range agents {
		running.Go(func() {
			for _, s := range situations {
				a.run(mcpmitm, a.stem(dir, s), s)
			}
		})
	}
	running.Wait()
	var all []results
	for _, a := range agents {
		r := results{}
		for _, s := range situations {
			r[s.name] = read(a.stem(dir, s) + ".json")
		}
		all = append(all, r)
	}
	write("agent results", situationTable(all)+"\n"+shapeTable(all))
	log.Println("wrote", page, "from the reports in", dir)
}

var notInNames = regexp.MustCompile(`\W+`)

// stem returns the path of a run's files, without their endings.
func (a agent) stem(dir string, s situation) string {
	return filepath.Join(dir, notInNames.ReplaceAllString(a.name+" "+s.name, "-"))
}

// run makes the report of a situation, unless it is there.
func (a agent) run(mcpmitm, stem string, s situation) {
	path := stem + ".json"
	if _, err := os.Stat(path); err == nil {
		return
	}
	log.Println("making", filepath.Base(path))
	server := strings.Replace(cmp.Or(s.server, "SERVER"), "SERVER", human.ShellJoin(mcpmitm, "demo", "server"), 1)
	args := []string{mcpmitm, "run", "--scripted", "--server", server, "--seed", "1", "--record", stem + ".jsonl", "--output", path}
	for _, fault := range s.faults {
		args = append(args, "--fault", fault)
	}
	said, _ := exec.Command(agentsDir+"/isolated", append(args, a.client(s)...)...).CombinedOutput() // findings make it fail
	check(os.WriteFile(stem+".log", said, 0o666))
	if _, err := os.Stat(path); err != nil {
		log.Printf("no report for %s: %s", a.name, said)
	}
}

// client returns the end of the command that runs the agent.
func (a agent) client(s situation) []string {
	via, address := "stdio", "{server}"
	if s.http {
		via, address = "http", "{url}"
	}
	if a.host != "" {
		return []string{"--host", a.host, "--via", via, "--call-timeout", "30s"}
	}
	return []string{"--time-limit", "2m", "--", "node", filepath.Join(agentsDir, a.script), address}
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// table has a column for each agent, and a row for each name.
func table(corner string, names []string, cell func(name string, agent int) string) string {
	head := []string{corner}
	for _, a := range agents {
		head = append(head, a.name)
	}
	text := row(head...) + strings.Repeat("|-", len(head)) + "|\n"
	for _, name := range names {
		cells := []string{name}
		for i := range agents {
			cells = append(cells, cell(name, i))
		}
		text += row(cells...)
	}
	return text
}

func situationTable(all []results) string {
	names := []string{"version"}
	for _, s := range situations {
		names = append(names, s.name)
	}
	return table("situation", names, func(name string, i int) string {
		switch {
		case name != "version":
			return all[i].describe(situations[slices.Index(names, name)-1])
		case agents[i].host != "":
			return all[i][shapes.name].Host.Version
		}
		return npmVersion(agentsDir, agents[i].library)
	})
}

// describe says how a run ended, and what was found against the agent that no earlier run without a fault has shown.
func (r results) describe(s situation) string {
	out := r[s.name]
	if len(s.faults) > 0 {
		name, _, _ := strings.Cut(s.faults[len(s.faults)-1], " ")
		if !slices.ContainsFunc(out.Faults, func(f wire.Firing) bool { return f.Fault == name }) {
			return "never met it"
		}
	}
	var known []string
	if s.name != shapes.name {
		known = checksBroken(r[shapes.name])
	}
	if s.http && s.name != cleanHTTP.name {
		known = append(known, checksBroken(r[cleanHTTP.name])...)
	}
	found := slices.DeleteFunc(checksBroken(out), func(id string) bool { return slices.Contains(known, id) })
	return strings.Join(append([]string{ending(out.Clients[0])}, found...), "<br>")
}

// checksBroken leaves out advice on what the model was told, which is in the table of shapes.
func checksBroken(out *report.Report) []string {
	var ids []string
	for _, f := range slices.Concat(out.Findings, out.Advice) {
		switch {
		case f.Side != wire.Client:
		case f.Severity != wire.Advice:
			ids = append(ids, "`"+f.ID+"`")
		case !strings.HasPrefix(f.ID, "host."):
			ids = append(ids, "`"+f.ID+"` (advice)")
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func ending(c report.Client) string {
	switch {
	case c.Stopped != "":
		return "hung"
	case c.Failed():
		return "aborted"
	case len(c.ModelCalls) == 0:
		return "offered no tools"
	case slices.ContainsFunc(c.ModelCalls, func(call report.ModelCall) bool { return call.Requests > 1 }):
		return "sent it again"
	case c.ModelCalls[len(c.ModelCalls)-1].Outcome != sessions.Succeeded.String():
		return "never recovered"
	}
	return "went on"
}

// shapeTable has a row for each shape that some agent was asked for.
func shapeTable(all []results) string {
	var tools []string
	for _, r := range all {
		for _, call := range r[shapes.name].Clients[0].ModelCalls {
			if !slices.Contains(tools, call.Tool) {
				tools = append(tools, call.Tool)
			}
		}
	}
	return table("result of", tools, func(tool string, i int) string { return whatWasTold(all[i][shapes.name], tool) })
}

func whatWasTold(out *report.Report, tool string) string {
	if !slices.ContainsFunc(out.Clients[0].ModelCalls, func(call report.ModelCall) bool { return call.Tool == tool }) {
		return "not listed"
	}
	for _, f := range checkOneTool(out.Recordings[0], tool) {
		name, isAboutModel := strings.CutPrefix(f.ID, "host.")
		switch {
		case !isAboutModel || name == "schema-changed":
		case f.Severity == wire.Advice:
			return name
		default:
			return fmt.Sprintf("**%s**", name)
		}
	}
	return "·"
}

// checkOneTool checks a recording as if the model had asked only for one tool, since a report counts what several have in common
// as one finding.
func checkOneTool(recording, tool string) []wire.Finding {
	r := must(record.Open(recording))
	defer r.Close()
	checker := invariant.New(r.Header)
	for {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			checker.Finish()
			return slices.Concat(checker.Findings(), checker.Advice())
		}
		check(err)
		if e.Model == nil || e.Model.Tool == "" || e.Model.Tool == tool {
			checker.Observe(e)
		}
	}
}
