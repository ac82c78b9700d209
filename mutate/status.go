package mutate

import (
	"errors"
	"strconv"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var status = Fault{
	Name:    "status",
	Summary: "an HTTP status from the proxy in place of the server's answer",
	Detail: "By default the request does not run. With on=response it does, as when a gateway gives up on a slow server. " +
		"A 401 comes with WWW-Authenticate: Bearer.",
	Example: "status code=429 retry-after=2s every=3",
	On:      []wire.Kind{wire.Request, wire.Notification, wire.Response},
	Effects: Loses | EndsConnection | Refuses,
	atSteps: true,
	Options: []Option{
		{Name: "code", Summary: "the status", Default: "503", syntax: between(200, 599)},
		{Name: "retry-after", Summary: "the Retry-After header, in whole seconds; 1s for 429 and 503", syntax: duration},
		{Name: "body", Summary: "the response's body", syntax: anyText},
		{Name: "location", Summary: "the Location header, for a redirect", syntax: address},
	},
	needs: httpClient,
	validate: func(s *Spec) error {
		if s.from == wire.Server && s.on != wire.Response {
			return errors.New("the server's requests and notifications have no status; use from=client")
		}
		return nil
	},
	trials: trials{variants: []variant{
		{options: "code=429", onRequest: true},
		{options: "code=500", onRequest: true},
		{options: "code=503", onRequest: true},
		{options: "code=504"}, // a gateway gives up on a request that has run
	}},
	behaviour: behaviour{fire: func(s *faultState, p Packet) bool {
		a := Action{Verb: Answer, Packet: p, Status: int(s.number("code")), Body: s.text("body")}
		switch {
		case s.has("retry-after"):
			seconds := (s.duration("retry-after") + time.Second - 1) / time.Second
			a.Headers = []HeaderEdit{{"Retry-After", strconv.Itoa(int(seconds))}}
		case a.Status == 429 || a.Status == 503:
			a.Headers = []HeaderEdit{{"Retry-After", "1"}}
		}
		if a.Status == 401 {
			a.Headers = append(a.Headers, HeaderEdit{"WWW-Authenticate", "Bearer"})
		}
		if s.has("location") {
			a.Headers = append(a.Headers, HeaderEdit{"Location", s.text("location")})
		}
		s.act(a)
		return true
	}},
}
