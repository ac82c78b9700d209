package mutate

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file has what the faults that refuse a token share.

const maxChallenges = 1000 // beyond this many servers, one is forgotten

// Bearer stands for the token of an HTTP request, without holding it. The zero value is a request that has none.
//
// Deprecated: Only mcpmitm's own packages need this.
type Bearer struct {
	server string
	digest [sha256.Size]byte
}

// BearerOf reads the token from the headers of a request. Server is any name that tells its MCP server from others.
//
// Deprecated: Only mcpmitm's own packages need this.
func BearerOf(server string, h http.Header) Bearer {
	scheme, token, _ := strings.Cut(h.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return Bearer{}
	}
	return Bearer{server, sha256.Sum256([]byte(strings.TrimSpace(token)))}
}

// SawChallenge takes note of the headers of a server's 401, so that faults can refuse a token as that server would.
//
// Deprecated: Only mcpmitm's own packages need this.
func (e *Engine) SawChallenge(server string, h http.Header) {
	challenge := oauth.BearerChallenge(h)
	if challenge == nil && e.challenges[server] != nil {
		return
	}
	for other := range e.challenges {
		if len(e.challenges) >= maxChallenges {
			delete(e.challenges, other)
		}
	}
	e.challenges[server] = challenge
}

// LacksChallenge reports whether a fault may refuse a token, and SawChallenge has not been told of its server.
//
// Deprecated: Only mcpmitm's own packages need this.
func (e *Engine) LacksChallenge(server string) bool {
	_, seen := e.challenges[server]
	return !seen && slices.ContainsFunc(e.active, func(f *activeFault) bool { return !f.idle() && f.fault.Effects.Has(RefusesToken) })
}

var tokenForms = []Form{
	{Name: "once", Summary: "another token is accepted"},
	{Name: "always", Summary: "every other token is refused too, to see whether the client gives up or loops", adds: Persists},
}

// onceByDefault lets the next token through, unless the spec says how often the fault fires.
func onceByDefault(s *Spec) error {
	if !slices.ContainsFunc([]string{"nth", "every", "chance", "times"}, s.has) {
		s.values["times"] = value{"1", 1}
	}
	return nil
}

// refuseTokens is the behaviour of a fault that refuses the token of the request that it fires on, from then on and in every
// session. Edit turns the parameters of the server's challenge into the fault's.
func refuseTokens(status int, edit func(s *faultState, challenge map[string]string)) behaviour {
	refuse := func(s *faultState, p Packet) {
		challenge := map[string]string{}
		maps.Copy(challenge, s.engine.challenges[p.Bearer.server])
		edit(s, challenge)
		s.act(Action{
			Verb: Answer, Packet: p, Status: status, Headers: []HeaderEdit{{"WWW-Authenticate", spellChallenge(challenge)}},
			Body: fmt.Sprintf(`{"error":%s,"error_description":%s}`, wire.Quote(challenge["error"]), wire.Quote(challenge["error_description"])),
		})
	}
	return behaviour{
		fire: func(s *faultState, p Packet) bool {
			if p.Bearer == (Bearer{}) || len(s.refused) >= maxTracked {
				return false
			}
			s.refused[p.Bearer.digest] = true
			refuse(s, p)
			return true
		},
		watch: func(s *faultState, p Packet, _ bool) bool {
			if !s.refuses(p.Bearer) {
				return false
			}
			refuse(s, s.recordFollowUp(p))
			return true
		},
		exchange: func(s *faultState, x Exchange, p Packet) bool {
			if x.Link == nil || !s.refuses(p.Bearer) {
				return false
			}
			p.Faults = []string{s.fault.Name}
			refuse(s, p)
			return true
		},
	}
}

func (f *activeFault) refusesSomeToken() bool { return len(f.refused) > 0 && !f.removed }

func (f *activeFault) refuses(b Bearer) bool {
	return f.refusesSomeToken() && b != Bearer{} && (f.refused[b.digest] || f.Effects().Has(Persists))
}

func spellChallenge(params map[string]string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(params)) {
		parts = append(parts, name+`="`+escape.Replace(params[name])+`"`)
	}
	return "Bearer " + strings.Join(parts, ", ")
}
