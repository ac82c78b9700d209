package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/tidwall/gjson"
	"golang.org/x/term"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/progress"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/lossy"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
)

// app is what every command is given.
type app struct {
	stderr    *lossy.Writer
	secrets   *secret.Set // all output passes through it, except what a server itself writes to stderr
	log       zerolog.Logger
	logLevel  string
	logFormat string
	config    string
	entry     *clientconfig.Launch // the server of --from-config, or nil
	pinnedDir string               // the state folder that wrap has written into the client's entry, or ""
	signIns   signIns
}

func (a *app) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&a.logLevel, "log-level", "info", "lowest `level` of message to show on stderr: debug, info, warn, error or off")
	flags.StringVar(&a.logFormat, "log-format", "text", "`format` of stderr: text or json")
	flags.StringVar(&a.config, "config", "", "take flags and targets from this `file` (default: mcpmitm.yaml; none for the proxy, doctor, replay and wrap)")
}

func (a *app) setUp(cmd *cobra.Command, args []string) error {
	if err := flagsFromEnvironment(cmd.Flags()); err != nil {
		return err
	}
	if err := a.flagsFromFile(cmd, args); err != nil {
		return err
	}
	a.learnSecrets(cmd)
	if err := a.startLog(); err != nil {
		return settingsOf(cmd).Explain(err)
	}
	return settingsOf(cmd).Explain(a.readEntry(cmd))
}

func (a *app) startLog() error {
	level, known := map[string]zerolog.Level{
		"debug": zerolog.DebugLevel, "info": zerolog.InfoLevel, "warn": zerolog.WarnLevel, "warning": zerolog.WarnLevel,
		"error": zerolog.ErrorLevel, "off": zerolog.Disabled,
	}[strings.ToLower(a.logLevel)]
	if !known {
		return flagerr.Errorf("log-level", "unknown --log-level %q; use debug, info, warn, error or off", a.logLevel)
	}
	if a.logFormat != "text" && a.logFormat != "json" {
		return flagerr.Errorf("log-format", "unknown --log-format %q; use text or json", a.logFormat)
	}
	a.log = a.logger(a.stderr).Level(level)
	return nil
}

// logger writes to w in the chosen format. As text, only the message is shown, so it must say everything.
func (a *app) logger(w io.Writer) zerolog.Logger {
	if a.logFormat == "json" {
		return zerolog.New(a.secrets.Writer(w)).With().Timestamp().Logger()
	}
	return zerolog.New(a.secrets.Writer(textLog{w}))
}

type textLog struct{ io.Writer }

func (t textLog) Write(entry []byte) (int, error) {
	_, err := io.WriteString(t.Writer, "mcpmitm: "+human.Printable(gjson.GetBytes(entry, "message").Str)+"\n")
	return len(entry), err
}

// flagsFromEnvironment gives each flag that was not on the command line the value of its MCPMITM_* variable.
func flagsFromEnvironment(flags *pflag.FlagSet) error {
	var failed error
	flags.VisitAll(func(f *pflag.Flag) {
		name := variableOf(f.Name)
		if value := os.Getenv(name); value != "" && !f.Changed && f.Name != "help" && f.Name != "version" {
			if err := flags.Set(f.Name, value); err != nil && failed == nil {
				failed = fmt.Errorf("%s: %w", name, err)
			}
		}
	})
	return failed
}

// variableOf returns the name of the environment variable that stands for a flag.
func variableOf(flag string) string {
	return "MCPMITM_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// colourful reports whether output to f should be in colour.
func colourful(f *os.File) bool { return os.Getenv("NO_COLOR") == "" && takesEscapes(f) }

// takesEscapes reports whether f is a terminal that understands escape sequences.
func takesEscapes(f *os.File) bool {
	return os.Getenv("TERM") != "dumb" && isTerminal(f)
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// startProgress returns a meter that shows on stderr how far a run is. The caller must stop it.
func (a *app) startProgress() *progress.Meter {
	if takesEscapes(os.Stderr) && a.logFormat == "text" && a.log.GetLevel() <= zerolog.InfoLevel {
		return progress.Start(a.stderr, a.log)
	}
	return progress.Start(nil, a.log)
}
