//go:build unix

package difftest

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

var seeds = flag.Uint64("seeds", 10, "how many conversations to play on each transport")

// step is one kind of thing that can happen between a pair of peers.
type step[Pair any] struct {
	kind string
	play func(Pair)
}

// witness is what the pairs of every transport have: a source of traffic, and a list of what the peers saw in this step.
type witness struct {
	t      *testing.T
	random *rand.Rand
	lastID int
	seen   []string
}

func newWitness(t *testing.T, seed uint64) *witness {
	return &witness{t: t, random: rand.New(rand.NewPCG(seed, 1))}
}

func eachSeed(t *testing.T, play func(t *testing.T, seed uint64)) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			play(t, seed)
		})
	}
}

func shuffled[T any](seed uint64, lists ...[]T) []T {
	all := slices.Concat(lists...)
	rand.New(rand.NewPCG(seed, 2)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

// compare plays each step on both pairs, and stops at the first that they see differently.
func compare[Pair interface{ takeSeen() string }](t *testing.T, steps []step[Pair], direct, proxied Pair) {
	for _, s := range steps {
		t.Log(s.kind)
		s.play(direct)
		want := direct.takeSeen()
		s.play(proxied)
		got := proxied.takeSeen()
		if got != want || strings.Contains(want, neverCame) {
			t.Fatalf("%s\ndirectly:\n%s\nthrough the proxy:\n%s", s.kind, want, got)
		}
	}
}

func (w *witness) saw(format string, args ...any) {
	w.seen = append(w.seen, "  "+fmt.Sprintf(format, args...))
}

func (w *witness) takeSeen() string {
	seen := strings.Join(w.seen, "\n")
	w.seen = nil
	return seen
}

func (w *witness) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("%v, after:\n%s", err, w.takeSeen())
	}
}

func (w *witness) listen(port int) *net.TCPListener {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	w.check(err)
	w.t.Cleanup(func() { listener.Close() })
	return listener
}

func (w *witness) oneOf(choices ...string) string { return choices[w.random.IntN(len(choices))] }

// text is the inside of a JSON string. The longest does not fit in a pipe.
func (w *witness) text() string {
	return w.oneOf("", "plain", "two words", `\u00e9 é \ud83d\ude00 \/ <&>`, `line\nbreak`, strings.Repeat("long ", 15_000))
}

func (w *witness) request() string {
	w.lastID++
	return fmt.Sprintf(w.oneOf(
		`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"echo","arguments":{"text":"%s"}}}`,
		`{ "params": {"n": 1.0e0, "text": "%[2]s"}, "method": "x/y", "id": %[1]d, "jsonrpc": "2.0" }`,
	), w.lastID, w.text())
}

func (w *witness) response() string {
	return fmt.Sprintf(w.oneOf(
		`{"jsonrpc":"2.0","id":%d,"result":{"content":[{"type":"text","text":"%s"}]}}`,
		`{"id":%d, "error":{"code":-32603,"message":"%s"}, "jsonrpc":"2.0"}`,
	), w.lastID, w.text())
}

func (w *witness) notification() string {
	return `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"` + w.text() + `"}}`
}

const neverCame = "nothing, however long it waited"

func deadline() time.Time { return time.Now().Add(testkit.Patience) }

// ending names the outcome of a read or a write, without the addresses that differ between runs.
func ending(err error) string {
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, syscall.ECONNRESET):
		return "a reset"
	case errors.Is(err, syscall.EPIPE):
		return "a broken pipe"
	case errors.Is(err, os.ErrDeadlineExceeded):
		return neverCame
	}
	return err.Error()
}

// writeUntilItFails does not count the writes that succeed, since a pipe takes some before the proxy has read the first.
func writeUntilItFails(w io.Writer, data string) string {
	for limit := deadline(); time.Now().Before(limit); {
		if _, err := io.WriteString(w, data); err != nil {
			return ending(err)
		}
	}
	return neverCame
}

func brief(data []byte) string {
	if len(data) <= 200 {
		return fmt.Sprintf("%q", data)
	}
	return fmt.Sprintf("%q… (%d bytes, %x)", data[:60], len(data), sha256.Sum256(data))
}

const toTheEnd = -1

// read takes so many bytes, or all of them, and describes them.
func read(from io.Reader, size int) string {
	if size != toTheEnd {
		from = io.LimitReader(from, int64(size))
	}
	data, err := io.ReadAll(from)
	return brief(data) + ", " + ending(err)
}
