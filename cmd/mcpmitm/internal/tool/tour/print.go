package tour

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fatih/color"
)

// Introduction is what to show while the tour runs.
const Introduction = `Two clients ask the practice server for three sums, through the proxy.

  naive      counts its ids up, keeps late responses and uses them
  hardened   has unpredictable ids and bounded timeouts, and discards strays
`

// Print shows what happened in each scene.
func Print(w io.Writer, scenes []Scene, colour bool) {
	paint := func(text string, how color.Attribute) string {
		if !colour {
			return text
		}
		c := color.New(how)
		c.EnableColor()
		return c.Sprint(text)
	}
	troubled := map[Kind]int{}
	for _, s := range scenes {
		fmt.Fprintf(w, "\n%s", paint(s.Title, color.Bold))
		if s.Fault != "" {
			fmt.Fprintf(w, "\n%s", paint("--fault '"+s.Fault+"'", color.Faint))
		}
		fmt.Fprintln(w)
		for i, o := range []Outcome{s.Naive, s.Hardened} {
			kind := []Kind{Naive, Hardened}[i]
			fmt.Fprintf(w, "  %-10s", kind)
			for j, sum := range o.Sums {
				if sum.Err != nil {
					sum.Answer, sum.Err = "?", nil
				}
				cell := fmt.Sprintf("%-*s", 14+2*j, sum)
				if !sum.Right() {
					cell = paint(cell, color.FgRed)
				}
				fmt.Fprint(w, cell)
			}
			if trouble := o.trouble(); trouble != "" {
				troubled[kind]++
				fmt.Fprintln(w, paint("✗ "+trouble, color.FgRed))
			} else {
				fmt.Fprintln(w, paint("✓ right", color.FgGreen)+o.discards())
			}
		}
	}
	fmt.Fprintf(w, `
In %d scenes, the naive client went wrong in %d and the hardened one in %d.

To try every fault on a client of your own, with no change to its code:

  mcpmitm gauntlet --server 'YOUR SERVER' -- YOUR CLIENT {server}

To watch and check a server, put "mcpmitm --" before its command in your client's configuration.
`, len(scenes), troubled[Naive], troubled[Hardened])
}

// trouble says what went wrong, or is empty.
func (o Outcome) trouble() string {
	var said []string
	for _, sum := range o.Sums {
		switch {
		case errors.Is(sum.Err, errWaiting):
			said = append(said, fmt.Sprintf("hangs (stopped after %v)", tourLimit))
		case sum.Err != nil:
			said = append(said, "gave up")
		case !sum.Right():
			said = append(said, "wrong sum")
		}
	}
	slices.Sort(said)
	return strings.Join(slices.Compact(said), ", ")
}

func (o Outcome) discards() string {
	switch o.Strays {
	case 0:
		return ""
	case 1:
		return ", 1 stray discarded"
	}
	return fmt.Sprintf(", %d strays discarded", o.Strays)
}
