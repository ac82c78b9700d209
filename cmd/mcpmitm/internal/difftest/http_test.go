//go:build unix

package difftest

import (
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
)

type httpStep = step[*httpPair]

func TestHTTP(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64) {
		closes, resets := hangUps("closes", (*net.TCPConn).Close), hangUps("resets", reset)
		steps := shuffled(seed, httpTraffic, httpTraffic, httpAccidents, closes, resets)
		compare(t, steps, startHTTP(newWitness(t, seed)), startHTTP(newWitness(t, seed)).throughProxy())
	})
}

var httpTraffic = []httpStep{
	{"a call", func(p *httpPair) { p.call() }},
	{"a notification", func(p *httpPair) { p.answer(p.post(p.notification()), "202 Accepted", "Content-Length: 0\r\n\r\n") }},
	{"a refusal", func(p *httpPair) {
		status := p.oneOf("400 Bad Request", "404 Not Found", "429 Too Many Requests", "500 Internal Server Error")
		p.answer(p.post(p.oneOf(p.request(), "no JSON")), status, "Retry-After: 1\r\n"+withBody("text/plain", p.text()))
	}},
	{"a streamed answer", func(p *httpPair) {
		l := p.beginStream(p.post(p.request()))
		p.event(l, p.response())
		p.reply(l, chunk(""), func() { p.readBody(l, toTheEnd) })
	}},
	{"an event on the GET stream", func(p *httpPair) {
		if p.stream == nil {
			p.stream = p.dial()
			p.send(p.stream, http.MethodGet, "Accept: text/event-stream\r\n\r\n")
			p.beginStream(p.stream)
		}
		p.event(p.stream, p.notification())
	}},
}

var httpAccidents = []httpStep{
	// Whether an answer would still arrive depends on how soon the half-close follows the request, so none is sent.
	{"the client half-closes", func(p *httpPair) {
		l := p.post(p.request())
		p.check(l.client.CloseWrite())
		p.serverSeesEnd(l)
		p.check(l.server.Close())
		p.clientSeesEnd(l)
	}},
	{"the server half-closes an idle connection", func(p *httpPair) {
		l := p.call()
		p.check(l.server.CloseWrite())
		p.clientSeesEnd(l)
		p.serverSeesEnd(l)
	}},
	{"the server says that it will close, and does", func(p *httpPair) {
		l := p.post(p.request())
		p.answer(l, "200 OK", "Connection: close\r\n"+withBody("application/json", p.response()))
		p.check(l.server.Close())
		p.clientSeesEnd(l)
	}},
	{"the server closes inside a JSON body", func(p *httpPair) {
		l := p.post(p.request())
		_, err := io.WriteString(l.server, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 99\r\n\r\n{\"id\":")
		p.check(errors.Join(err, l.server.Close()))
		p.readResponse(l)
		p.clientSeesEnd(l)
	}},
	{"the server closes inside an event", func(p *httpPair) {
		l := p.beginStream(p.post(p.request()))
		_, err := io.WriteString(l.server, chunk(`data: {"id":`))
		p.check(errors.Join(err, l.server.Close()))
		p.readBody(l, toTheEnd)
		p.clientSeesEnd(l)
	}},
	{"the server stops listening, finishes a call, and starts again", func(p *httpPair) {
		l := p.post(p.request())
		p.whileDown(func() {
			p.callInVain()
			p.answer(l, "200 OK", withBody("application/json", p.response()))
			p.callInVain()
		})
		p.check(l.server.Close())
		p.clientSeesEnd(l)
		p.call()
	}},
	{"the server restarts", func(p *httpPair) {
		p.check(p.call().server.Close())
		if p.stream != nil {
			p.check(p.stream.server.Close())
			p.readBody(p.stream, toTheEnd)
			p.clientSeesEnd(p.stream)
		}
		p.clientSeesEnd(p.calls)
		p.call()
	}},
}

func reset(conn *net.TCPConn) error { return errors.Join(conn.SetLinger(0), conn.Close()) }

// hangUps has each peer end a connection in one way, at each stage of an exchange.
func hangUps(verb string, hangUp func(*net.TCPConn) error) []httpStep {
	return []httpStep{
		// The answer is short, because after a long one the proxy passes a reset on as a close, so as not to cut it off.
		{"the server " + verb + " an idle connection", func(p *httpPair) {
			l := p.post(p.notification())
			p.answer(l, "202 Accepted", "Content-Length: 0\r\n\r\n")
			p.check(hangUp(l.server.TCPConn))
			p.clientSeesEnd(l)
		}},
		{"the server " + verb + " before it answers", func(p *httpPair) {
			l := p.post(p.request())
			p.check(hangUp(l.server.TCPConn))
			p.clientSeesEnd(l)
		}},
		{"the server " + verb + " a stream", func(p *httpPair) {
			l := p.beginStream(p.post(p.request()))
			p.check(hangUp(l.server.TCPConn))
			p.readBody(l, toTheEnd)
			p.clientSeesEnd(l)
		}},
		{"the client " + verb + " an idle connection", func(p *httpPair) {
			l := p.call()
			p.check(hangUp(l.client))
			p.serverSeesEnd(l)
		}},
		{"the client " + verb + " before it is answered", func(p *httpPair) {
			l := p.post(p.request())
			p.check(hangUp(l.client))
			p.serverSeesEnd(l)
		}},
		{"the client " + verb + " a stream", func(p *httpPair) {
			l := p.beginStream(p.post(p.request()))
			p.check(hangUp(l.client))
			p.serverSeesEnd(l)
		}},
	}
}
