package mutate

import (
	"net/http"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var expireToken = Fault{
	Name:    "expire-token",
	Summary: "401 for this request, and for every later one with the same token",
	Detail: "The request must have a bearer token, and does not run. The 401 has the server's own challenge. " +
		"A client should refresh the token and send the request again. Without nth, every, chance or times, the fault fires once.",
	Example: "expire-token tool=search nth=2",
	On:      []wire.Kind{wire.Request, wire.Notification},
	Effects: Loses | EndsConnection | Refuses | RefusesToken,
	Options: []Option{
		{Name: "metadata", Summary: "the resource metadata that the challenge names, in place of the server's", syntax: address},
	},
	Forms:    tokenForms,
	needs:    fromHTTPClient,
	validate: onceByDefault,
	behaviour: refuseTokens(http.StatusUnauthorized, func(s *faultState, challenge map[string]string) {
		challenge["error"] = "invalid_token"
		challenge["error_description"] = "the token has expired"
		if s.has("metadata") {
			challenge["resource_metadata"] = s.text("metadata")
		}
	}),
}
