package wrap

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// runner matches the words with which another program starts mcpmitm. The first group is what the server needs as well: a shell,
// or a project's environment. What follows it only fetches mcpmitm.
var runner = lazy.Regexp(`(?i)^((?:cmd /c |(?:uv` + runnerFlags + ` run|poetry run|pnpm exec)` + runnerFlags + ` )?)` +
	`(?:(?:npx|pnpx|bunx|uvx|pnpm dlx|yarn dlx|pipx run|uv tool run)` + runnerFlags + ` )?mcpmitm(?:[@=]\S*)?$`)

const runnerFlags = `(?: (?:-p|--package|--from|--spec|--with|--python|--directory|--project) \S+| -\S+)*`

// behindRunner finds mcpmitm in a command such as npx -y mcpmitm. It returns the index of mcpmitm's first argument, or 0, and how
// many words, with the program, are to stay in front of the server once mcpmitm is gone.
func behindRunner(program string, args []value) (first, kept int) {
	const mostWords = 12
	words, _, _ := strings.Cut(fileName(program), ".") // npx.cmd is npx
	for i, arg := range args[:min(len(args)-1, mostWords)] {
		words += " " + strings.ReplaceAll(arg.Text, " ", "_")
		if parts := runner().FindStringSubmatch(words); parts != nil && startsProxy(args[i+1]) {
			return i + 1, strings.Count(parts[1], " ")
		}
	}
	return 0, 0
}

// fileName reads the paths of any system.
func fileName(path string) string {
	return strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:])
}

// startsProxy tells the first argument of the proxy from that of mcpmitm's other commands.
func startsProxy(arg value) bool { return arg.Text == "proxy" || strings.HasPrefix(arg.Text, "-") }
