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

	"github.com/mcpmitm/mcpmitm/internal/wire"
)

var knownTypes = []wire.EventType{
	wire.EventMessage, wire.EventDelivery, wire.EventHTTPRequest, wire.EventHTTPResponse, wire.EventStreamClose,
	wire.EventSessionOpen, wire.EventSessionClose, wire.EventFault, wire.EventSSE, wire.EventStderr, wire.EventExit,
	wire.EventSurvivors, wire.EventFaults, wire.EventGap, wire.EventNotice, wire.EventFinding, wire.EventEnd,
}

func known(t wire.EventType) bool { return slices.Contains(knownTypes, t) }

// Decode reads one line of a recording, other than the first. The event shares the line's memory.
func Decode(line string) (*Event, error) {
	line = strings.Trim(line, jsonSpace)
	// Where the message comes last, as a Writer puts it, parsing it also validates the rest of the line.
	if head, tail, found := strings.Cut(line, `,"message":`); found && strings.HasSuffix(tail, "}") {
		var d decoder
		if wire.Scan(head+"}", d.member) == nil && len(head) > 1 {
			if d.message = wire.Parse(strings.Trim(tail[:len(tail)-1], jsonSpace)); isJSON(&d.message) {
				return d.finish()
			}
		}
	}
	var d decoder
	if !strings.HasPrefix(line, "{") || wire.Scan(line, d.member) != nil {
		return nil, errors.New("it is not one JSON object")
	}
	return d.finish()
}

type decoder struct {
	event               Event
	message             wire.Message
	raw, prefix, suffix string
	hasRaw, isHeader    bool
	misfit              string // a member whose value has the wrong type
}

func (d *decoder) member(key, value string) {
	if value == "null" && key != "message" {
		return
	}
	e := &d.event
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
		d.message = wire.Parse(value)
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
		// The rarer members go by their tags. The copy keeps the decoder off the heap for the common ones.
		rest := *e
		err = json.Unmarshal([]byte("{"+wire.Quote(key)+":"+value+"}"), &rest)
		*e = rest
	}
	if err != nil {
		d.misfit = key
	}
}

func (d *decoder) finish() (*Event, error) {
	e := d.event
	switch {
	case e.Type == "" && d.isHeader:
		return nil, errors.New("a second recording begins there")
	case e.Type == "":
		return nil, errors.New(`it has no "type"`)
	case !known(e.Type):
		return &Event{Seq: e.Seq, Time: e.Time, Type: e.Type, Session: e.Session}, nil
	case d.misfit != "":
		return nil, fmt.Errorf("its %q has the wrong form", d.misfit)
	case !carriesMessage(e.Type):
		return &e, nil
	case e.Type == wire.EventMessage && e.From != wire.Client && e.From != wire.Server && e.From != wire.Proxy:
		return nil, errors.New(`its "from" is not client, server or proxy`)
	case d.hasRaw:
		e.Message = wire.Parse(d.raw)
	case d.prefix != "" || d.suffix != "":
		e.Message = wire.Parse(d.prefix + d.message.Raw + d.suffix)
	case d.message.Raw == "" && e.Size == 0:
		return nil, errors.New(`it has no "message"`)
	default:
		e.Message = d.message
	}
	if e.Size > int64(len(e.Message.Raw)) {
		e.Message.Kind = wire.Unread
	}
	return &e, nil
}

// decodeHeaders takes a list of strings or one string for each name.
func decodeHeaders(object string) (http.Header, error) {
	h, fits := make(http.Header, 8), object[0] == '{'
	values := make([]string, 0, 16)
	add := func(_, value string) {
		if fits = fits && value[0] == '"'; fits {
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
