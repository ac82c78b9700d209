package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func TestTheReadmesCommandsRun(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/bin/sh"); err != nil {
		t.Skip("the README's commands are for a POSIX shell")
	}
	var lines []string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(testkit.ReadFile(t, filepath.Join(testkit.Root(), "README.md")), -1) {
		lines = append(lines, regexp.MustCompile(`(?m)^mcpmitm .*`).FindAllString(block[1], -1)...)
	}
	if len(lines) == 0 {
		t.Fatal("the README has no commands")
	}
	for _, line := range lines {
		t.Run(strings.Fields(line)[1], func(t *testing.T) {
			out := runAsANewUser(t, line)
			if out.Code != strings.Count(line, "exits 1") || out.Stdout == "" {
				t.Errorf("%s exited %d:\n%s%s", line, out.Code, out.Stdout, out.Stderr)
			}
		})
	}
}

// runAsANewUser runs a line in a home whose one client has one server. It gets none of our variables, which could lead doctor
// to the real configurations.
func runAsANewUser(t *testing.T, line string) testkit.Result {
	t.Helper()
	script := "PATH='" + filepath.Dir(testkit.Binary(t)) + "':$PATH; " + line
	if strings.Contains(line, "--host gemini") {
		return testkit.Finish(t, testkit.Isolated(t, "gemini", "/bin/sh", "-c", script))
	}
	home := t.TempDir()
	entry := `{"mcpServers": {"demo": {"command": "mcpmitm", "args": ["demo", "server"]}}}`
	if err := os.WriteFile(filepath.Join(home, ".claude.json"), []byte(entry), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := testkit.Command(t, "/bin/sh", "-c", script)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0 halt_on_error=1"}
	return testkit.Finish(t, cmd)
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	readme := filepath.Join(testkit.Root(), "README.md")
	pages, _ := filepath.Glob(filepath.Join(testkit.Root(), "docs", "*.md"))
	for _, page := range append(pages, readme) {
		if page != readme && !strings.Contains(testkit.ReadFile(t, readme), "(docs/"+filepath.Base(page)) {
			t.Errorf("the README does not list %s", filepath.Base(page))
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(testkit.ReadFile(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			checkLink(t, filepath.Base(page), target, link[2])
		}
	}
	for _, file := range sourceFiles(t) {
		for _, link := range regexp.MustCompile(`\b(docs/[\w-]+\.md)#?([\w-]*)`).FindAllStringSubmatch(file.text, -1) {
			checkLink(t, file.name, filepath.Join(testkit.Root(), link[1]), link[2])
		}
	}
}

func checkLink(t *testing.T, from, target, anchor string) {
	t.Helper()
	if _, err := os.Stat(target); err != nil {
		t.Errorf("%s links to %s, which does not exist", from, target)
		return
	}
	if anchor != "" && !slices.Contains(anchorsOf(testkit.ReadFile(t, target)), anchor) {
		t.Errorf("%s links to %s#%s, which is no heading there", from, filepath.Base(target), anchor)
	}
}

var (
	heading       = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnAnchor = regexp.MustCompile(`[^\w -]`)
)

// anchorsOf returns the names that GitHub gives to a page's headings.
func anchorsOf(page string) []string {
	var anchors []string
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		words := notInAnAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}
