package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/tour"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func takeTour(cmd *cobra.Command, a *app) error {
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	fmt.Print(tour.Introduction)
	var recordings tourRecordings
	scenes, err := tour.Run(ctx, recordings.create)
	for _, file := range recordings.files {
		recordings.err = cmp.Or(recordings.err, file.Close())
	}
	if err != nil {
		return err
	}
	tour.Print(os.Stdout, scenes, colourful(os.Stdout))
	if recordings.err != nil {
		a.log.Warn().Msgf("the tour was not recorded: %v", recordings.err)
	} else {
		fmt.Println("\nTo see each of these runs as a diagram: mcpmitm ui")
	}
	return nil
}

// tourRecordings are default recordings. The tour goes on without them if they cannot be made.
type tourRecordings struct {
	files []*os.File
	err   error
}

func (r *tourRecordings) create(name string) io.Writer {
	dir, err := stateDir()
	var file *os.File
	if err == nil {
		file, err = record.CreateIn(dir, name, time.Now())
	}
	if err != nil {
		r.err = err
		return nil
	}
	r.files = append(r.files, file)
	return file
}

func demoClientCommand(a *app) *cobra.Command {
	var (
		flags    targetFlags
		patience time.Duration
	)
	cmd := &cobra.Command{
		Use:   "client [naive|hardened] (EXECUTABLE | URL | -- CMD…)",
		Short: "Run one of the tour's clients against a server",
		Long: `Ask a server's add_numbers for three sums, and print them. The exit status is 1 unless all three are right.

The naive client counts its ids up, keeps late responses and uses them, and never gives a call up. The hardened one, which
is the default, has unpredictable ids and bounded timeouts, discards and counts strays, and retries only what is safe.`,
		Example: `  mcpmitm demo client -- mcpmitm demo server
  mcpmitm demo client naive -- mcpmitm --fault 'orphan nth=1' -- mcpmitm demo server
  mcpmitm gauntlet --server 'mcpmitm demo server' --deadline 5s -- mcpmitm demo client naive {server}`,
		RunE: func(cmd *cobra.Command, args []string) error {
			kind, dash := tour.Hardened, cmd.ArgsLenAtDash()
			if len(args) > 0 && dash != 0 && slices.Contains([]tour.Kind{tour.Naive, tour.Hardened}, tour.Kind(args[0])) {
				kind = tour.Kind(args[0])
				args = args[1:]
				dash--
			}
			switch {
			case dash > 0, dash < 0 && len(args) > 1:
				return fmt.Errorf("unknown client %q; use naive or hardened, and put a server's command after --", args[0])
			case len(args) == 1 && flags.url == "" && strings.Contains(args[0], "://"):
				flags.url, args = args[0], nil
			}
			target, err := flags.resolve(args)
			if err != nil {
				return err
			}
			target.Stderr = os.Stderr
			return addThrough(cmd, a, kind, target, patience)
		},
	}
	flags.add(cmd.Flags())
	cmd.Flags().Var(durationFlag(&patience, time.Second), "timeout", "how long to wait for one answer")
	return cmd
}

func addThrough(cmd *cobra.Command, a *app, kind tour.Kind, target proxy.Target, patience time.Duration) error {
	p, err := proxy.New(proxy.Options{Target: target, Grace: 500 * time.Millisecond, Secrets: a.secrets})
	if err != nil {
		return err
	}
	defer p.Close()
	conn, err := p.Dial(nil)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	outcome, err := tour.Add(ctx, kind, maskedConn{conn, a.secrets}, patience)
	if err != nil {
		a.log.Error().Msg(err.Error())
		return exitFindings
	}
	for _, sum := range outcome.Sums {
		fmt.Println(a.secrets.Mask(sum.String()))
		if !sum.Right() {
			err = exitFindings
		}
	}
	if outcome.Strays > 0 {
		a.log.Info().Msg("discarded " + human.Count(outcome.Strays, "stray"))
	}
	return err
}

// maskedConn keeps secrets from a client that quotes only the start of an answer, in which they could not be found.
type maskedConn struct {
	proxy.Conn
	secrets *secret.Set
}

func (c maskedConn) Read() ([]byte, error) {
	raw, err := c.Conn.Read()
	return []byte(c.secrets.MaskMessage(wire.Parse(string(raw))).Raw), err
}
