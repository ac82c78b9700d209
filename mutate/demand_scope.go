package mutate

import (
	"net/http"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var demandScope = Fault{
	Name:    "demand-scope",
	Summary: "403 insufficient_scope for its token from then on, in any session; the request does not run",
	Detail: "It needs a request with a bearer token. The challenge is the server's, with the scope added to those that it names. " +
		"A client should sign in again and ask for them. Without nth, every, chance or times, it refuses one token.",
	Example: "demand-scope tool=delete_* scope=files:write",
	On:      []wire.Kind{wire.Request, wire.Notification},
	Effects: Loses | EndsConnection | Refuses | RefusesToken,
	Options: []Option{
		{Name: "scope", Summary: "the scopes that are demanded, with spaces between", Default: "extra", syntax: syntax{"TEXT", filledHeader}},
	},
	Forms:    tokenForms,
	needs:    fromHTTPClient,
	validate: onceByDefault,
	behaviour: refuseTokens(http.StatusForbidden, func(s *faultState, challenge map[string]string) {
		scopes := strings.Fields(challenge["scope"])
		for _, scope := range strings.Fields(s.text("scope")) {
			if !slices.Contains(scopes, scope) {
				scopes = append(scopes, scope)
			}
		}
		challenge["scope"] = strings.Join(scopes, " ")
		challenge["error"] = "insufficient_scope"
		challenge["error_description"] = "the token lacks the scope " + s.text("scope")
	}),
}
