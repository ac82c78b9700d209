package wrap

import (
	"fmt"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/loopback"
)

// planSignIn starts the plan for a bridge with what the user must know about OAuth. The client's own token does not reach a
// bridge, so a server that wants one would stop working. Only a server on this machine is asked whether it does.
func (r *remote) planSignIn(o Options) plan {
	address, host := r.address.Text, r.assumedURL().Hostname()
	isWhole := clientconfig.Assumed(address, "") == address
	isLocal := loopback.IsHost(host) || host == "0.0.0.0"
	isNamed := len(o.Servers) > 0
	hasCredential := holdsCredential(r.headers) || r.hasSecretURL() || isWhole && o.SignedIn != nil && o.SignedIn(address)
	if hasCredential || r.Setting("oauth") == false {
		return plan{}
	}
	login := "mcpmitm login URL, with the variables filled in"
	if isWhole {
		login = human.ShellPaste("mcpmitm", "login", address)
	}
	var asks, answered bool
	if isLocal && isWhole && o.AsksForSignIn != nil {
		asks, answered = o.AsksForSignIn(address)
	}
	switch {
	case asks && isNamed:
		return plan{notes: []string{"it asks for a sign-in, and will not work until you run " + login}}
	case asks:
		return plan{obstacle: "it asks for a sign-in, and a bridge cannot use the client's; run " + login + ", and wrap it again"}
	case answered:
		return plan{}
	case isLocal || isNamed:
		return plan{notes: []string{"if it signs in with OAuth, run " + login}}
	}
	subject := "a remote server"
	if host == "" || host == unknownPart {
		subject = "its URL does not show the host, and a remote server"
	}
	return plan{obstacle: fmt.Sprintf("%s may sign in with OAuth; if this one does, run %s first, and if not, add %s",
		subject, login, human.ShellPaste("--server", r.Name))}
}
