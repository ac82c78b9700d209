package export

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// exchange gathers what becomes one entry.
type exchange struct {
	number, seq              int64
	session                  string
	started, answered, ended time.Time
	faults                   []string // of each of its events, so with repeats
	failure                  string
	offHTTP                  bool

	method, url   string
	requestHeader http.Header
	request       string

	status         int
	responseHeader http.Header
	response       []piece
	replaced       bool // the proxy answered in the server's place
}

// piece is a response's body, or one of its server-sent events.
type piece struct{ event, id, retry, data string }

// setRequest makes the request's address whole. A reverse proxy records only its path, and the host is then the server's.
func (x *exchange) setRequest(e *wire.Event) {
	base, err := url.Parse(x.url)
	if err != nil || base.Host == "" {
		base = &url.URL{Scheme: "http", Host: cmp.Or(e.Header.Get("Host"), "localhost")}
	}
	x.method, x.url = cmp.Or(e.Method, x.method), e.URL
	if whole, err := base.Parse(e.URL); err == nil {
		x.url = whole.String()
	}
	if e.Type == wire.EventHTTPRequest {
		x.requestHeader = e.Header
	}
}

func (x *exchange) setResponse(e *wire.Event) {
	if x.replaced {
		return
	}
	x.status, x.responseHeader, x.answered, x.response = e.Status, e.Header, e.Time, nil
	x.replaced = e.From == wire.Proxy && len(e.Faults) > 0
	if e.Reason == wire.ReasonCut {
		x.failure = e.Text
	} else if e.Text != "" {
		x.response = []piece{{data: e.Text}}
	}
}

// body joins the response. An event stream is framed anew, since a recording has its events and not its bytes.
func (x *exchange) body() string {
	var body strings.Builder
	isStream := strings.HasPrefix(strings.ToLower(x.responseHeader.Get("Content-Type")), "text/event-stream")
	for _, p := range x.response {
		if !isStream {
			body.WriteString(p.data)
			continue
		}
		for _, field := range []pair{{"event", p.event}, {"id", p.id}, {"retry", p.retry}} {
			if field.Value != "" {
				fmt.Fprintf(&body, "%s: %s\n", field.Name, field.Value)
			}
		}
		fmt.Fprintf(&body, "data: %s\n\n", strings.ReplaceAll(p.data, "\n", "\ndata: "))
	}
	return body.String()
}

// entry and its parts are those of HAR 1.2, where a name that starts with _ is the writer's own and -1 is an unknown size.
type entry struct {
	Started  string   `json:"startedDateTime"`
	Time     float64  `json:"time"`
	Request  request  `json:"request"`
	Response response `json:"response"`
	Cache    struct{} `json:"cache"`
	Timings  timings  `json:"timings"`
	Session  string   `json:"_session,omitempty"`
	Seq      int64    `json:"_seq"`
	Faults   []string `json:"_faults,omitempty"`
}

type head struct {
	Version     string `json:"httpVersion"`
	Cookies     []pair `json:"cookies"`
	Headers     []pair `json:"headers"`
	HeadersSize int    `json:"headersSize"`
	BodySize    int    `json:"bodySize"`
}

type request struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	head
	Query []pair    `json:"queryString"`
	Body  *postData `json:"postData,omitempty"`
}

type postData struct {
	Type string `json:"mimeType"`
	Text string `json:"text"`
}

type response struct {
	Status     int    `json:"status"`
	StatusText string `json:"statusText"`
	head
	Content  content `json:"content"`
	Redirect string  `json:"redirectURL"`
	Error    string  `json:"_error,omitempty"`
}

type content struct {
	Size     int    `json:"size"`
	Type     string `json:"mimeType"`
	Text     string `json:"text"`
	Encoding string `json:"encoding,omitempty"`
}

type timings struct {
	Send    float64 `json:"send"`
	Wait    float64 `json:"wait"`
	Receive float64 `json:"receive"`
}

type pair struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (x *exchange) entry() entry {
	milliseconds := func(from, to time.Time) float64 { return float64(max(to.Sub(from), 0).Microseconds()) / 1000 }
	answered := cmp.Or(x.answered, x.ended)
	took := timings{Wait: milliseconds(x.started, answered), Receive: milliseconds(answered, x.ended)}

	asked := request{Method: x.method, URL: x.url, head: x.head(x.requestHeader), Query: []pair{}}
	if address, err := url.Parse(x.url); err == nil {
		asked.Query = pairs(address.Query())
	}
	if x.request != "" {
		asked.Body = &postData{x.mediaType(x.requestHeader), x.request}
	}

	body := x.body()
	got := content{Size: len(body), Type: x.mediaType(x.responseHeader), Text: body}
	if !utf8.ValidString(body) {
		got.Text, got.Encoding = base64.StdEncoding.EncodeToString([]byte(body)), "base64"
	}
	return entry{
		Started: x.started.UTC().Format("2006-01-02T15:04:05.000000Z"), Time: took.Wait + took.Receive, Timings: took,
		Session: x.session, Seq: x.seq, Faults: slices.Compact(slices.Sorted(slices.Values(x.faults))),
		Request: asked,
		Response: response{
			Status: x.status, StatusText: http.StatusText(x.status), head: x.head(x.responseHeader),
			Content: got, Redirect: x.responseHeader.Get("Location"), Error: x.failure,
		},
	}
}

func (x *exchange) mediaType(header http.Header) string {
	if x.offHTTP {
		return "application/json"
	}
	return cmp.Or(header.Get("Content-Type"), "x-unknown") // as browsers write
}

func (x *exchange) head(header http.Header) head {
	h := head{Version: "HTTP/1.1", Cookies: []pair{}, Headers: pairs(header), HeadersSize: -1, BodySize: -1}
	if x.offHTTP {
		h.Version = "stdio"
	}
	return h
}

func pairs(values map[string][]string) []pair {
	all := []pair{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		for _, value := range values[name] {
			all = append(all, pair{name, value})
		}
	}
	return all
}
