// Bench measures the built binary, with recording and checks on, beside its baselines. Run it from the repository's top
// folder, on an idle machine: go run ./internal/bench [-for DURATION] [-fault NAME] [NAME…]. It also plays the servers
// and the bare reverse proxy.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// row is one line of the results.
type row struct {
	work, measured, baseline, outcome, target string
	met                                       bool
}

// String returns the row in Markdown, as docs/speed.md has it.
func (r row) String() string {
	met := "no"
	if r.met {
		met = "yes"
	}
	return "| " + strings.Join([]string{r.work, r.measured, r.baseline, r.outcome, r.target, met}, " | ") + " |"
}

// A work that is not usual runs only when it is named.
var works = []struct {
	name  string
	usual bool
	run   func(*bench) []row
}{
	{"start", true, (*bench).start},
	{"burst", true, (*bench).burst},
	{"small", true, func(b *bench) []row { return b.roundTrips("100-byte", 100, 20_000, 1.15) }},
	{"http", true, (*bench).httpCalls},
	{"check", true, (*bench).check},
	{"large", false, func(b *bench) []row { return b.roundTrips("1 MB", 1e6, 60, 2) }},
	{"memory", false, (*bench).memory},
	{"streams", false, (*bench).streams},
	{"growth", false, (*bench).growth},
	{"faults", false, (*bench).faults},
	{"soak", false, (*bench).soak},
}

var (
	soakTime  = flag.Duration("for", 20*time.Minute, "how long the soak runs")
	binary    = flag.String("binary", "", "measure this build of mcpmitm, such as an earlier release, in place of a new one")
	onlyFault = flag.String("fault", "", "measure only the faults whose names begin with this")
)

// bench is the folder that has the programs, and takes their recordings.
type bench struct{ dir, self, mcpmitm, copier string }

func main() {
	log.SetFlags(0)
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		roles[os.Args[1]](os.Args[2:])
		return
	}
	flag.Parse()
	if *soakTime < time.Second {
		log.Fatal("-for must be at least 1s")
	}
	var names []string
	for _, work := range works {
		names = append(names, work.name)
	}
	for _, name := range flag.Args() {
		if strings.HasPrefix(name, "-") {
			log.Fatalf("%s must come before the names of works", name)
		}
		if !slices.Contains(names, name) {
			log.Fatalf("unknown work %q; use %s", name, strings.Join(names, ", "))
		}
	}
	dir := must(os.MkdirTemp("", "mcpmitm-bench-"))
	defer os.RemoveAll(dir)
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", dir, "./cmd/mcpmitm", "./internal/bench/copier")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())
	b := &bench{dir, must(os.Executable()), cmp.Or(*binary, filepath.Join(dir, "mcpmitm")), filepath.Join(dir, "copier")}

	fmt.Printf("%s %s/%s, %d cores\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	fmt.Println("| work | mcpmitm | baseline | result | target | met |\n|---|---|---|---|---|---|")
	for _, work := range works {
		chosen := slices.Contains(flag.Args(), work.name) || work.usual && flag.NArg() == 0
		if !chosen {
			continue
		}
		for _, r := range work.run(b) {
			fmt.Println(r)
		}
		check(os.RemoveAll(b.state()))
	}
}

func (b *bench) state() string { return filepath.Join(b.dir, "state") }

func (b *bench) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), "MCPMITM_DIR="+b.state(), "MCPMITM_LOG_LEVEL=warn", "MCPMITM_FAIL_ON=warning")
	return cmd
}

// alternate measures the proxy and its baseline in turns, and returns the round in which their ratio is the median. A shared
// machine changes its pace from one minute to the next, so figures of different rounds cannot be compared.
func alternate(rounds int, proxied, baseline func() float64) (ours, theirs float64) {
	type round struct{ ours, theirs float64 }
	all := make([]round, rounds)
	for i := range all {
		all[i] = round{proxied(), baseline()}
	}
	slices.SortFunc(all, func(a, b round) int { return cmp.Compare(a.ours/a.theirs, b.ours/b.theirs) })
	return all[rounds/2].ours, all[rounds/2].theirs
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
