package stage

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// Untested has the reasons for which the run of a client that has ended may have tested nothing. Each is "" if it does not hold.
type Untested struct {
	// Silence is the remedy or the cause, should the client have sent no message.
	Silence string
	// Script says why the model's script, or a part of it, did not reach the server.
	Script string
	// BadScript is set if the script does not fit the server, which no fault can excuse.
	BadScript bool
}

// Untested may be called once the client has ended.
func (p *Process) Untested() Untested {
	u := Untested{Silence: p.whySilent()}
	if p.stage.model == nil {
		return u
	}
	outcome := p.stage.model.Outcome()
	u.Script, u.BadScript = outcome.Problem(), outcome.Misfit() != ""
	switch {
	case outcome.Requests == 0 && p.Exit.Code != 0:
		u.Script = "the client failed before it asked the scripted model for an answer"
	case u.Script == "" && outcome.Asked > 0 && !outcome.AnySent:
		u.Script = "the client sent the server none of the calls that the model asked for"
	}
	return u
}

func (p *Process) whySilent() string {
	line := strings.Join(p.command, " ")
	switch {
	case p.stage.relay.Load() != nil:
		return "it did start the server, which may have ended first"
	case p.stage.config.Agent.Host != nil:
		return "it may not take the settings that its file gives it"
	case strings.Contains(line, "{server}") || strings.Contains(line, "{url}"):
		return "make sure that it connects to {server} or {url}"
	case slices.Contains(p.command, "-encodedCommand"): // what PowerShell makes of a word in braces
		return "in PowerShell, write '{server}' and '{url}' in quotation marks"
	}
	return "give it {server} or {url}, or have it read GAUNTLET_SERVER or GAUNTLET_URL"
}

// lacksModel matches the last words of an agent that found no key or address for its model.
var lacksModel = lazy.Regexp(`(OPENAI|ANTHROPIC|GEMINI|GOOGLE\w*)_(API_KEY|BASE_URL)|(?i:openai|anthropic|gemini).*(?i:api.?key)` +
	`|/chat/completions|/v1/(responses|messages)|:(streamG|g)enerateContent`)

// ModelHint points to the scripted model if the client was given none and has failed for want of one. Otherwise it is "".
func (p *Process) ModelHint() string {
	if p.stage.model != nil || !slices.ContainsFunc(p.LastWords, lacksModel().MatchString) {
		return ""
	}
	return "an agent needs no API key if you add --call 'TOOL JSON', or --scripted for the practice server"
}
