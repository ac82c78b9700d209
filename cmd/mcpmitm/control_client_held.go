package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/control"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/textfile"
)

func (c *ctlFlags) held() *cobra.Command {
	cmd := &cobra.Command{
		Use: "held [ID]", Short: "List the messages that faults are keeping back, or print one", Args: cobra.MaximumNArgs(1),
		Example: "  mcpmitm ctl add 'hold on=request tool=search'\n  mcpmitm ctl held\n  mcpmitm ctl held 1 > message.json",
	}
	return c.steer(cmd, func(p *control.Client, args []string) error {
		list, err := p.Held(cmd.Context())
		if err != nil {
			return err
		}
		if len(args) == 1 {
			return printHeld(cmd.OutOrStdout(), list, args[0])
		}
		var rows [][]any
		for _, h := range list {
			call := strings.TrimSpace(h.Method + " " + h.Tool)
			message := human.Clip(string(h.Message)+h.Text, 100)
			rows = append(rows, []any{h.ID, h.Fault, since(h.Since), h.Session, h.From, call, message})
		}
		return c.print(cmd.OutOrStdout(), list, "ID\tFAULT\tFOR\tSESSION\tFROM\tCALL\tMESSAGE", rows, "No message is held.")
	})
}

func printHeld(w io.Writer, list []control.Held, idText string) error {
	id, err := listedID(idText, "held")
	if err != nil {
		return err
	}
	i := slices.IndexFunc(list, func(h control.Held) bool { return h.ID == id })
	if i < 0 {
		return fmt.Errorf("no message %d is held; see mcpmitm ctl held", id)
	}
	if list[i].Message == nil {
		_, err = fmt.Fprintln(w, human.Printable(list[i].Text))
		return err
	}
	_, err = fmt.Fprintln(w, human.PrintableJSON(string(list[i].Message)))
	return err
}

func (c *ctlFlags) release() *cobra.Command {
	var edit string
	var drop bool
	cmd := &cobra.Command{
		Use: "release ID", Short: "Deliver a held message, as it is or edited, or drop it", Args: cobra.ExactArgs(1),
		Example: `  mcpmitm ctl release 1
  mcpmitm ctl release 1 --drop
  mcpmitm ctl held 1 | jq '.params.arguments.q = "other"' | mcpmitm ctl release 1 --edit -`,
	}
	cmd.Flags().StringVar(&edit, "edit", "", "send the JSON in this `file` instead; - is standard input")
	cmd.Flags().BoolVar(&drop, "drop", false, "do not deliver it")
	return c.steer(cmd, func(p *control.Client, args []string) error {
		id, err := listedID(args[0], "held")
		if err != nil {
			return err
		}
		edited, done := "", "Released"
		switch {
		case drop && cmd.Flags().Changed("edit"):
			return flagerr.Errorf("edit", "--edit and --drop contradict each other; give one")
		case drop:
			done = "Dropped"
		case cmd.Flags().Changed("edit"):
			edited, err = readEdit(edit)
			if err != nil {
				return flagerr.Errorf("edit", "--edit %s: %w; message %d is still held", edit, err, id)
			}
		}
		if err := p.Release(cmd.Context(), id, edited, drop); err != nil {
			return err
		}
		return c.print(cmd.OutOrStdout(), struct{}{}, "", nil, fmt.Sprintf("%s message %d.", done, id))
	})
}

func readEdit(path string) (string, error) {
	f := os.Stdin
	if path != "-" {
		var err error
		f, err = os.Open(path)
		if err != nil {
			return "", errors.Unwrap(err)
		}
		defer f.Close()
	}
	text, err := textfile.NewReader(f)
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(text)
	if err != nil {
		return "", err
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		return "", fmt.Errorf("it is not JSON (%w)", err)
	}
	return compact.String(), nil
}
