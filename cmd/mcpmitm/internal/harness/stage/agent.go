package stage

import (
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/host"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/model"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/proxy"
)

// Agent is what a client needs that calls tools only when a model says so. The zero value is for any other client.
type Agent struct {
	Script *model.Script // starts the scripted model

	Host        *host.Host    // is the client, and needs a Script
	OverHTTP    bool          // the host is given {url}, not {server}
	CallTimeout time.Duration // the host's; zero for its default
}

// prepareModel has the model see the events, from which it learns the server's tools.
func (s *Stage) prepareModel(options *proxy.Options) {
	script := s.config.Agent.Script
	if script == nil {
		return
	}
	s.model = model.New(*script)
	rig.AlsoOnEvent(options, s.model.Observe)
}

// complete gives a client the addresses of the stage, or puts the host in its place.
func (s *Stage) complete(c Client) (Client, error) {
	if s.config.Agent.Host != nil {
		return s.hostClient(c)
	}
	places := []string{"{server}", s.Server, "{url}", s.URL}
	if s.model != nil {
		places = append(places, "{model}", s.model.Origin())
		c.Env = append(withoutRealModels(c.Env), s.model.Env()...)
	}
	fill := strings.NewReplacer(places...)
	c.Command = slices.Clone(c.Command)
	for i, word := range c.Command {
		c.Command[i] = fill.Replace(word)
	}
	return c, nil
}

func (s *Stage) hostClient(c Client) (_ Client, err error) {
	agent := &s.config.Agent
	setting := host.Setting{Server: s.Server, Model: s.model.Origin(), CallTimeout: agent.CallTimeout}
	if agent.OverHTTP {
		setting.Server, setting.URL = "", s.URL
	}
	s.home, err = agent.Host.Prepare(setting)
	if err != nil {
		return c, err
	}
	return Client{Command: s.home.Command, Env: s.home.Env, dir: s.home.Dir, Stdout: c.Stdout, Stderr: c.Stderr}, nil
}

// modelAccess matches the variables that hold a key of a model's vendor, or that lead an SDK past the scripted model.
var modelAccess = lazy.Regexp(`(?i)^(` +
	`((AZURE_)?OPENAI|ANTHROPIC|CLAUDE|CODEX|GEMINI|GOOGLE_(API|AI|GEN\w*)|OPENROUTER|AI_GATEWAY|MISTRAL|GROQ|XAI|DEEPSEEK|COHERE|TOGETHER)` +
	`_\w*(KEY|TOKEN|SECRET|HEADERS)\w*` +
	`|OPENAI_API_BASE|ANTHROPIC_API_URL|AZURE_OPENAI_ENDPOINT|GOOGLE_GENAI_USE_VERTEXAI|CLAUDE_CODE_USE_\w+` +
	`)=`)

func withoutRealModels(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), modelAccess().MatchString)
}
