package mutate

import (
	"net/http"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var expireToken = Fault{
	Name:    "expire-token",
	Summary: "401 with the server's challenge for its token from then on, in any session; the request does not run",
	Detail: "It needs a request with a bearer token. A client should refresh the token and send the request again. " +
		"Without nth, every, chance or times, it expires one token.",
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
