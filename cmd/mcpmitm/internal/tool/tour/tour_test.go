package tour_test

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/tour"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func TestTour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scenes, err := tour.Run(t.Context(), func(string) io.Writer { return nil })
		if err != nil {
			t.Fatal(err)
		}
		var shown strings.Builder
		tour.Print(&shown, scenes, false)
		var endings []string
		for line := range strings.Lines(shown.String()) {
			if i := strings.IndexAny(line, "✓✗"); i >= 0 {
				endings = append(endings, strings.Fields(line)[0]+" "+line[i:])
			}
		}
		const want = `naive ✓ right
hardened ✓ right
naive ✗ hangs (stopped after 3s)
hardened ✓ right
naive ✗ wrong sum
hardened ✓ right, 1 stray discarded
naive ✗ wrong sum
hardened ✓ right, 1 stray discarded
naive ✗ wrong sum
hardened ✓ right, 2 strays discarded
`
		if strings.Join(endings, "") != want || !strings.Contains(shown.String(), "10 + 20 = 5 ") {
			t.Error(shown.String())
		}
	})
}

func TestClientCommand(t *testing.T) {
	t.Parallel()
	self := testkit.Binary(t)
	url := testkit.Listen(t, "demo", "server", "--listen", "0").URL
	duplicating := []string{"--", self, "--fault", "duplicate tool=add_numbers nth=1", "--", self, "demo", "server"}
	const right = "2 + 3 = 5\n10 + 20 = 30\n100 + 200 = 300\n"
	for _, c := range []struct {
		args           []string
		code           int
		stdout, stderr string
	}{
		{[]string{"naive", url}, 0, right, ""},
		{duplicating, 0, right, "discarded 1 stray"},
		{append([]string{"naive"}, duplicating...), 1, "2 + 3 = 5\n10 + 20 = 5\n100 + 200 = 30\n", ""},
		{[]string{"nave", url}, 2, "", "use naive or hardened"},
		{[]string{"naive"}, 2, "", "there is no server"},
	} {
		got := testkit.Run(t, "", append([]string{"demo", "client", "--timeout", "1m"}, c.args...)...)
		if got.Code != c.code || got.Stdout != c.stdout || !strings.Contains(got.Stderr, c.stderr) {
			t.Errorf("%v: %+v", c.args, got)
		}
	}
}
