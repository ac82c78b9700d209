package frozen

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// frozenFlag is a line of flags.txt.
type frozenFlag struct {
	name, shorthand, valueType, defaultValue string
	repeats                                  bool
}

// samples has, for each type of flag, a value that the narrower types refuse. Help does not show the types.
var samples = map[string]string{"text": "text", "integer": "7", "number": "1.5", "duration": "1m30s", "size": "64KiB"}

func readFlags(t *testing.T) map[string][]frozenFlag {
	byCommand := map[string][]frozenFlag{}
	for _, line := range readList(t, "flags.txt") {
		cells := strings.Split(line, "|")
		flag := frozenFlag{name: cells[1], shorthand: cells[2], valueType: cells[3], repeats: cells[4] != "", defaultValue: cells[5]}
		byCommand[cells[0]] = append(byCommand[cells[0]], flag)
	}
	return byCommand
}

func TestCommandsAndFlags(t *testing.T) {
	t.Parallel()
	for command, flags := range readFlags(t) {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t)
			args := strings.Fields(command)[1:]
			for _, flag := range flags {
				if flag.valueType != "switch" {
					args = append(args, flag.name+"="+samples[flag.valueType])
				}
			}
			// Values are parsed before help is shown, so one that no longer fits its flag is an error.
			help := w.run(0, slices.Concat(args, []string{"--help"})...)
			requireUsage(t, help, command)
			// Of the flags that are already given, completion offers only those that repeat.
			offered := strings.Fields(w.run(0, slices.Concat([]string{"__completeNoDesc"}, args, []string{"--"})...))
			for _, flag := range flags {
				requireFlag(t, help, flag)
				if flag.repeats && !slices.Contains(offered, flag.name) {
					t.Errorf("%s no longer repeats", flag.name)
				}
			}
		})
	}
}

// requireUsage makes sure that the help is the command's own, since an unknown command gets its parent's.
func requireUsage(t *testing.T, help, command string) {
	t.Helper()
	if !regexp.MustCompile(`Usage:\n  ` + command + `\s`).MatchString(help) {
		t.Fatalf("%s is no longer a command; it shows:\n%s", command, help)
	}
}

func requireFlag(t *testing.T, help string, flag frozenFlag) {
	t.Helper()
	match := regexp.MustCompile(`(?m)^  (?:(-\w), |    )` + flag.name + `( \S.*|  .*)$`).FindStringSubmatch(help)
	if match == nil {
		t.Errorf("%s is gone", flag.name)
		return
	}
	shorthand, description := match[1], match[2]
	if flag.shorthand != "" && shorthand != flag.shorthand {
		t.Errorf("%s is no longer short for %s", flag.shorthand, flag.name)
	}
	isSwitch := strings.HasPrefix(description, "  ")
	if isSwitch != (flag.valueType == "switch") {
		t.Errorf("%s is no longer of type %s", flag.name, flag.valueType)
	}
	if flag.defaultValue != "" && !strings.Contains(description, "(default "+flag.defaultValue+")") {
		t.Errorf("%s no longer defaults to %s: %s", flag.name, flag.defaultValue, description)
	}
}

// These are not in the root's help, or have no flags. Wrapped configurations hold --was.
func TestHiddenCommandsAndFlags(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	requireUsage(t, w.run(0, "confine", "--help"), "mcpmitm confine")
	w.run(0, "--was=no-args", "--help")
	w.run(0, "proxy", "--was=no-args", "--help")
}
