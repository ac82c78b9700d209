package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// commandAgain returns the command line that shows a finding again: the given words, then the user's flags but for those
// to leave out, then the target. Credentials are left to their variables, or to the configuration file.
func commandAgain(cmd *cobra.Command, target wire.Target, first []string, leaveOut ...string) string {
	words, settings := []string{human.ShellJoin(append([]string{"mcpmitm", cmd.Name()}, first...)...)}, settingsOf(cmd)
	leaveOut = append(leaveOut, "seed", "url", "config", "corpus", "record", "no-record", "output", "format", "log-level", "log-format")
	if settings.Path != "" {
		words = append(words, human.ShellJoin("--config", settings.Path))
	}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if list, repeats := f.Value.(pflag.SliceValue); repeats {
			values = list.GetSlice()
		}
		switch {
		case slices.Contains(leaveOut, f.Name), settings.Gave(f.Name):
		case slices.Contains([]string{"bearer", "basic", "api-key", "header", "other-header"}, f.Name):
			words = append(words, fmt.Sprintf(`--%s "${MCPMITM_%s:?}"`, f.Name, strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))))
		case f.NoOptDefVal != "":
			words = append(words, human.ShellJoin("--"+f.Name+"="+values[0]))
		default:
			for _, value := range values {
				words = append(words, human.ShellJoin("--"+f.Name, value))
			}
		}
	})
	switch {
	case cmd.Flags().Changed("target"), settings.Gave("url"):
	case target.URL != "":
		words = append(words, human.ShellJoin("--url", target.URL))
	default:
		words = append(words, "--", human.ShellJoin(target.Command...))
	}
	return strings.Join(words, " ")
}
