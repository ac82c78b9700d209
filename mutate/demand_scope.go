package mutate

import (
	"net/http"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var demandScope = Fault{
	Name:    "demand-scope",
	Summary: "403 insufficient_scope for this request, and for every later one with the same token",
	Detail: "The request must have a bearer token, and does not run. The 403 has the server's own challenge, with the scope added. " +
		"A client should sign in again and ask for those scopes. Without nth, every, chance or times, the fault fires once.",
	Example: "demand-scope tool=delete_* scope=files:write",
	On:      []wire.Kind{wire.Request, wire.Notification},
	Effects: Loses | EndsConnection | Refuses | RefusesToken,
	Options: []Option{
		{Name: "scope", Summary: "the scopes to demand, separated by spaces", Default: "extra", syntax: syntax{"TEXT", filledHeader}},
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
