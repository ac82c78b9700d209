package record

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/rawjson"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var knownTypes = []wire.EventType{
	wire.EventMessage, wire.EventDelivery, wire.EventHTTPRequest, wire.EventHTTPResponse, wire.EventStreamClose,
	wire.EventSessionOpen, wire.EventSessionClose, wire.EventFault, wire.EventSSE, wire.EventStderr, wire.EventExit,
	wire.EventSurvivors, wire.EventFaults, wire.EventGap, wire.EventNotice, wire.EventFinding, wire.EventEnd,
	wire.EventVerdict, wire.EventHTTPBody, wire.EventHTTPFailure, wire.EventStartFailed, wire.EventAdvice,
	wire.EventBridgeRequest, wire.EventBridgeResponse, wire.EventBridgeMessage, wire.EventTick, wire.EventResend,
	wire.EventModelOffer, wire.EventModelCall, wire.EventModelResult, wire.EventModelEnd, wire.EventClientExit,
}

func known(t wire.EventType) bool { return slices.Contains(knownTypes, t) }

// Decode reads one line of a recording, other than the first. The event shares the line's memory.
func Decode(line string) (*Event, error) {
	e := new(Event)
	if err := decode(line, e); err != nil {
		return nil, err
	}
	return e, nil
}

// shortLine is the length from which a line's fields are copied, so that keeping one does not keep a large message.
const shortLine = 4096

var errNoObject = errors.New("it is not one JSON object")

// decode first tries for a short line whose message comes last, as a Writer puts it: parsing that message also validates
// the rest of the line, so nothing is scanned twice.
func decode(line string, e *Event) error {
	line = trimSpace(line)
	d := newDecoder(e)
	if tail := d.plainHead(line); tail != "" && d.last(tail) {
		return d.finish()
	}
	if !strings.HasPrefix(line, "{") {
		return errNoObject
	}
	d = newDecoder(e)
	member := func(key, value string) {
		if len(line) >= shortLine && key != "message" && key != "raw" {
			value = strings.Clone(value)
		}
		d.member(key, value)
	}
	switch err := wire.Scan(line, member); {
	case errors.Is(err, wire.ErrTooDeep) && json.Valid([]byte(line)): // a line is one level deeper than its message may be
		d = newDecoder(e)
		for key, value := range rawjson.Members(line) {
			member(key, value)
		}
	case err != nil:
		return errNoObject
	}
	return d.finish()
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// trimSpace removes what JSON takes for white space.
func trimSpace(s string) string {
	for s != "" && isSpace(s[0]) {
		s = s[1:]
	}
	for s != "" && isSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

// plainHead reads, in a short line, the members before the message, for as long as they are whole numbers and strings of
// printable ASCII. It returns what follows "message":, or "".
func (d *decoder) plainHead(line string) string {
	for i, opener := 0, byte('{'); len(line) < shortLine && i < len(line) && line[i] == opener; opener = ',' {
		colon := plainEnd(line, i+1)
		if colon < 0 || line[i+1] != '"' || line[colon] != ':' {
			break
		}
		key := line[i+2 : colon-1]
		if key == "message" {
			return line[colon+1:]
		}
		i = plainEnd(line, colon+1)
		if i < 0 {
			break
		}
		d.member(key, line[colon+1:i])
	}
	return ""
}

// plainEnd returns the index, inside line, after the plain value at start, or -1.
func plainEnd(line string, start int) int {
	end := start + 1
	switch {
	case start >= len(line):
		return -1
	case line[start] == '"':
		for end < len(line) && standsForItself[line[end]] {
			end++
		}
		if end == len(line) || line[end] != '"' {
			return -1
		}
		end++
	case line[start] >= '1' && line[start] <= '9':
		for end < len(line) && line[end] >= '0' && line[end] <= '9' {
			end++
		}
	default:
		return -1
	}
	if end == len(line) {
		return -1
	}
	return end
}

// standsForItself tells the printable ASCII that needs no escape in a JSON string.
var standsForItself = func() (plain [256]bool) {
	for c := ' '; c <= '~'; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

// last reads a line's tail, and reports whether it is a message and the closing brace.
func (d *decoder) last(tail string) bool {
	tail, closed := strings.CutSuffix(tail, "}")
	d.event.Message = wire.Parse(trimSpace(tail))
	return closed && d.event.Message.IsJSON()
}

func newDecoder(e *Event) decoder {
	*e = Event{}
	return decoder{event: e}
}

type decoder struct {
	event               *Event
	raw, prefix, suffix string
	hasRaw, isHeader    bool
	misfit              string // a member whose value has the wrong type
}

func (d *decoder) member(key, value string) {
	if value == "null" && key != "message" {
		return
	}
	e := d.event
	text := func() string {
		if value[0] != '"' {
			d.misfit = key
			return ""
		}
		return wire.Unquote(value)
	}
	var err error
	switch key {
	case "seq":
		e.Seq, err = strconv.ParseInt(value, 10, 64)
	case "time":
		e.Time, err = time.Parse(time.RFC3339, text())
	case "type":
		e.Type = wire.EventType(text())
	case "session":
		e.Session = text()
	case "stream":
		e.Stream = text()
	case "from":
		e.From = wire.Side(text())
	case "to":
		e.To = wire.Side(text())
	case "of":
		e.Of, err = strconv.ParseInt(value, 10, 64)
	case "message":
		e.Message = wire.Parse(value)
	case "prefix":
		d.prefix = text()
	case "suffix":
		d.suffix = text()
	case "raw":
		d.raw, d.hasRaw = text(), true
	case "raw_base64":
		var raw []byte
		raw, err = base64.StdEncoding.DecodeString(text())
		d.raw, d.hasRaw = string(raw), true
	case "event":
		e.Name = text()
	case "event_id":
		e.EventID = text()
	case "method":
		e.Method = text()
	case "url":
		e.URL = text()
	case "status":
		e.Status, err = strconv.Atoi(value)
	case "headers":
		e.Header, err = decodeHeaders(value)
	case "caller":
		e.Caller = text()
	case "remote":
		e.Remote = text()
	case "reason":
		e.Reason = wire.Reason(text())
	case "text":
		e.Text = text()
	case "format":
		d.isHeader = true
	default:
		// The rarer members go by their tags.
		err = json.Unmarshal([]byte("{"+wire.Quote(key)+":"+value+"}"), e)
	}
	if err != nil {
		d.misfit = key
	}
}

func (d *decoder) finish() error {
	e := d.event
	switch {
	case e.Type == "" && d.isHeader:
		return errors.New("a second recording begins there")
	case e.Type == "":
		return errors.New(`it has no "type"`)
	case !known(e.Type):
		*e = Event{Seq: e.Seq, Time: e.Time, Type: e.Type, Session: e.Session}
	case d.misfit != "":
		return fmt.Errorf("its %q has the wrong form", d.misfit)
	case e.Model == nil && strings.HasPrefix(string(e.Type), "model."):
		return errors.New(`it has no "model"`)
	case !carriesMessage(e.Type):
		e.Message = wire.Message{}
	case e.Type == wire.EventMessage && e.From != wire.Client && e.From != wire.Server && e.From != wire.Proxy:
		return errors.New(`its "from" is not client, server or proxy`)
	case d.hasRaw:
		e.Message = wire.Parse(d.raw)
	case d.prefix != "" || d.suffix != "":
		e.Message = wire.Parse(d.prefix + e.Message.Raw + d.suffix)
	case e.Message.Raw == "" && e.Size == 0:
		return errors.New(`it has no "message"`)
	}
	if carriesMessage(e.Type) && e.Size > int64(len(e.Message.Raw)) {
		e.Message.Kind = wire.Unread
	}
	return nil
}

// decodeHeaders takes a list of strings or one string for each name.
func decodeHeaders(object string) (http.Header, error) {
	h, fits := make(http.Header, 8), object[0] == '{'
	values := make([]string, 0, 16)
	add := func(_, value string) {
		fits = fits && value[0] == '"'
		if fits {
			values = append(values, wire.Unquote(value))
		}
	}
	err := wire.Scan(object, func(name, value string) {
		start := len(values)
		if value[0] != '[' {
			add("", value)
		} else if wire.Scan(value, add) != nil {
			fits = false
		}
		name = http.CanonicalHeaderKey(name)
		h[name] = append(values[start:len(values):len(values)], h[name]...)
	})
	if !fits {
		err = errors.New("not headers")
	}
	return h, err
}
