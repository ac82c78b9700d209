package proxy_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The accidents that a request can ask its server for.
const (
	noAccident    = "none"
	largeAnswer   = "large-answer"
	largeRequest  = "large-request"
	deathInLine   = "death"
	serverRestart = "restart"
)

// accidentRequests returns requests with the ids 1 to 30, and the accident of each id.
func accidentRequests(seed uint64, accidents ...string) (requests []string, of map[wire.ID]string) {
	random := rand.New(rand.NewPCG(seed, 0))
	of = map[wire.ID]string{}
	for id := 1; id <= 30; id++ {
		accident, padding := noAccident, ""
		if random.IntN(3) == 0 {
			accident = accidents[random.IntN(len(accidents))]
		}
		if accident == largeRequest {
			padding = strings.Repeat("x", 2000)
		}
		of[wire.ID(fmt.Sprint(id))] = accident
		const format = `{"jsonrpc":"2.0","id":%d,"method":"ping","params":{"accident":%q,"padding":%q}}`
		requests = append(requests, fmt.Sprintf(format, id, accident, padding))
	}
	return requests, of
}

// wantOneAnswerEach also demands a result wherever mustSucceed says so.
func wantOneAnswerEach(t *testing.T, of map[wire.ID]string, answers []string, mustSucceed func(wire.ID) bool) {
	t.Helper()
	count := map[wire.ID]int{}
	for _, raw := range answers {
		m := wire.Parse(raw)
		count[m.ID]++
		cannotSucceed := of[m.ID] != noAccident && of[m.ID] != serverRestart
		if m.Kind != wire.Response || of[m.ID] == "" || m.Error == "" && cannotSucceed || m.Error != "" && mustSucceed(m.ID) {
			t.Errorf("with the accident %q, got %s", of[m.ID], raw)
		}
	}
	for id, accident := range of {
		if count[id] != 1 {
			t.Errorf("request %s, with the accident %s, got %d answers", id, accident, count[id])
		}
	}
}

// accidentProneServer is on HTTP, and answers some requests with JSON and others with a stream.
func accidentProneServer(t *testing.T) string {
	var server restartingServer
	var restarted sync.Map
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		m := wire.Parse(readAll(t, r.Body))
		accident := m.Param("accident").Str
		if _, again := restarted.LoadOrStore(m.ID, true); accident == serverRestart && !again {
			server.restarts.Add(1)
		}
		if accident == "" || r.Header.Get(wire.SessionHeader) != fmt.Sprint(farSession, server.restarts.Load()) {
			server.handle(w, r, m)
			return
		}
		answer := `{"jsonrpc":"2.0","id":` + string(m.ID) + `,"result":{}}`
		if accident == largeAnswer {
			answer = large("result", `"id":`+string(m.ID))
		}
		w.Header().Set("Content-Type", "application/json")
		if len(m.ID) == 2 {
			stream(w)
			answer = "data: " + answer + "\n\n"
		}
		if accident == deathInLine {
			flushed(w, answer[:len(answer)-5])
			panic(http.ErrAbortHandler)
		}
		flushed(w, answer)
	})
}

func TestEveryRequestOfAStdioClientGetsOneAnswer(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			accidents := []string{largeAnswer, largeRequest, deathInLine}
			if seed > 1 {
				accidents = append(accidents, serverRestart)
			}
			requests, of := accidentRequests(seed, accidents...)
			restarts := strings.Count(strings.Join(requests, ""), serverRestart)
			r := newRig(t, proxy.Options{Target: proxy.Target{URL: accidentProneServer(t)}, MaxMessage: 1000, Grace: testkit.Patience})
			in := strings.Join(append([]string{initialize, initialized}, requests...), "\n") + "\n"
			var out testkit.Buffer
			if _, err := r.ServeStdio(t.Context(), strings.NewReader(in), &out); err != nil {
				t.Fatal(err)
			}
			answers := strings.Split(strings.TrimSpace(strings.Replace(out.String(), welcome+"\n", "", 1)), "\n")
			// A request is sent again only once, so a second restart may fail it.
			wantOneAnswerEach(t, of, answers, func(id wire.ID) bool {
				return restarts < 2 && (of[id] == noAccident || of[id] == serverRestart)
			})
		})
	}
}

const accidentProneProcess = `while read -r line; do
	id=${line#*\"id\":}; id=${id%%,*}
	case $line in
	*'"initialize"'*) echo '` + welcome + `';;
	*large-answer*) printf '{"jsonrpc":"2.0","result":{"a":"%02000d"},"id":%s}\n' 0 $id;;
	*death*) printf '{"jsonrpc":"2.0","id":%s,"resu' $id; exit 1;;
	*accident*) echo '{"jsonrpc":"2.0","id":'$id',"result":{}}';;
	esac
done`

func TestEveryRequestOfAnHTTPClientGetsOneAnswer(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			accidents := []string{largeAnswer, largeRequest}
			if seed > 1 {
				accidents = append(accidents, deathInLine)
			}
			requests, of := accidentRequests(seed, accidents...)
			target := proxy.Target{Command: []string{testkit.Tool(t, "sh"), "-c", accidentProneProcess}}
			url := newRig(t, proxy.Options{Target: target, MaxMessage: 1000}).listen() + "/mcp"
			opened := send(t, "POST", url, initialize)
			readAll(t, opened.Body)
			session := []string{wire.SessionHeader, opened.Header.Get(wire.SessionHeader), wire.VersionHeader, "2025-11-25"}
			send(t, "POST", url, initialized, session...)
			var answers testkit.Buffer
			var callers sync.WaitGroup
			for _, raw := range requests {
				callers.Go(func() { writeAnswers(t, &answers, url, raw, session) })
			}
			callers.Wait()
			dies := strings.Contains(strings.Join(requests, ""), deathInLine)
			lines := strings.Split(strings.TrimSpace(answers.String()), "\n")
			wantOneAnswerEach(t, of, lines, func(id wire.ID) bool { return !dies && of[id] == noAccident })
		})
	}
}

// writeAnswers posts a request, and writes a line for each message in the response.
func writeAnswers(t *testing.T, w io.Writer, url, raw string, headers []string) {
	resp, err := try(t, "POST", url, raw, headers...)
	if err != nil {
		t.Error(err)
		return
	}
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Error(err)
	}
	for line := range strings.SplitSeq(string(body), "\n") {
		if message := strings.TrimPrefix(line, "data: "); strings.HasPrefix(message, "{") {
			fmt.Fprintln(w, message)
		}
	}
}
