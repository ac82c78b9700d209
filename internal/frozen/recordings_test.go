package frozen

import (
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/record"
)

type frozenRecording struct {
	path     string // from the top of the repository
	status   int    // of check
	messages string
	findings string // [id, side, seq] of each
	faults   string // [fault, seq] of each
	requests string // the seq of each response that verify compares
	sumSeq   string // the seq of the server's answer to 2 + 3
}

const ownRecordings = "internal/frozen/testdata/recordings/"

var frozenRecordings = []frozenRecording{
	{"record/testdata/stdio.jsonl", 0, "11", `[["schema.tool-input","client",10]]`, `[["delay",8]]`, "[3,6,8,11,13]", "8"},
	{"record/testdata/streamable-http.jsonl", 0, "11", `[["schema.tool-input","client",28]]`, `[["delay",24]]`, "[5,18,24,31,37]", "24"},
	{"record/testdata/sse.jsonl", 0, "11", `[["schema.tool-input","client",26]]`, `[["delay",23]]`, "[7,16,23,29,34]", "23"},
	{ownRecordings + "bridge-to-http.jsonl", 0, "9", "[]", "[]", "[5,18,24,30]", "18"},
	{ownRecordings + "bridge-to-stdio.jsonl", 0, "9", "[]", "[]", "[5,18,24,30]", "18"},
	{ownRecordings + "redacted.jsonl.gz", 0, "9", "[]", "[]", "[5,18,24,30]", "18"},
	{ownRecordings + "2026-07-28.jsonl", 0, "6", "[]", "[]", "[3,5,7]", "7"},
	{ownRecordings + "faults.jsonl", 0, "9", "[]", `[["tool-error",6],["set",9],["duplicate",12]]`, "[3,6,9,12]", "6"},
	{ownRecordings + "findings.jsonl", 1, "9", `[["rpc.id-type-changed","server",6],["stdio.noise","client",8]]`, `[["delay",13]]`, "[3,6,13]", "13"},
}

func TestRecordings(t *testing.T) {
	t.Parallel()
	for _, want := range frozenRecordings {
		t.Run(filepath.Base(want.path), func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t)
			path := filepath.Join(testkit.Root(), want.path)

			report := w.run(want.status, "check", path, "--format", "json")
			requireValue(t, report, "messages", want.messages)
			requireValue(t, report, "findings.#.[id,side,seq]", want.findings)
			requireValue(t, report, "faults.#.[fault,seq]", want.faults)

			requireText(t, w.run(0, "show", path), "tools/call add_numbers ok", `{"a":2,"b":3}`, want.messages+" messages")
			requireText(t, w.run(0, "show", path, "--seq", want.sumSeq), `"sum": 5`)

			report = w.runAgainst(practiceServer, 0, "verify", path, "--grace", "1m", "--format", "json")
			requireValue(t, report, "requests.#.seq", want.requests)
			requireValue(t, report, "differences", "[]")

			replay := w.command("replay", "--no-record", path)
			replay.Stdin = strings.NewReader(clientMessages(t, path))
			answers := w.finish(0, replay).Stdout
			requireValue(t, answers, "..#(result.structuredContent.sum==5).result.content.0.text", `"5"`)
		})
	}
}

func TestReplayAsDelivered(t *testing.T) {
	t.Parallel()
	replay := []string{"mcpmitm", "replay", "--no-record", "--as-delivered", fixture(t, "recordings", "faults.jsonl")}
	requireText(t, newWorkspace(t).runAgainst(replay, 1, naiveClient...), "2 + 3: the tool failed", "10 + 20 = changed", "100 + 200 = 300")
}

// What today's proxy records must have the keys that the released one wrote, for the sake of other readers.
func TestJSONOfARecording(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	args := []string{"--record", "run.jsonl", "--grace", "1m", "--isolated", "--allow", "leak.*", "--fault", "delay on=request by=1ms", "--"}
	proxy := w.command(slices.Concat(args, practiceServer)...)
	proxy.Stdin = strings.NewReader(clientMessages(t, fixture(t, "recordings", "faults.jsonl")) + "not json\n")
	w.finish(0, proxy)
	found := facts{}
	for line := range strings.Lines(testkit.ReadFile(t, filepath.Join(w.dir, "run.jsonl"))) {
		source := "header"
		if gjson.Get(line, "type").Exists() {
			source = gjson.Get(line, "type").Str
		}
		found.addJSON(t, source, line)
	}
	found.requireList(t, "json-recording.txt")
}

// clientMessages returns the JSON that the client of a recording sent, one message a line.
func clientMessages(t *testing.T, path string) string {
	t.Helper()
	reader, err := record.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	var lines strings.Builder
	for {
		event, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return lines.String()
		}
		if err != nil {
			t.Fatal(err)
		}
		if event.Type == "message" && event.From == "client" && gjson.Valid(event.Message.Raw) {
			lines.WriteString(event.Message.Raw + "\n")
		}
	}
}

func readHeader(t *testing.T, path string) record.Header {
	t.Helper()
	reader, err := record.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	return reader.Header
}
