package proxy

import (
	"os/exec"

	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// learnSecrets takes those that the options give, before there is any traffic in which a server could repeat them.
func (p *Proxy) learnSecrets() {
	if p.opts.Secrets == nil {
		p.opts.Secrets = secret.NewSet()
	}
	secrets, t := p.opts.Secrets, &p.opts.Target
	secrets.AddTarget(wire.Target{Command: t.Command, URL: t.URL})
	secrets.AddHeaders(p.upstream.header)
	if len(t.Command) > 0 {
		server := exec.Cmd{Env: t.Env}
		secrets.AddEnvironment(server.Environ())
	}
	for _, name := range p.opts.SecretHeaders {
		secrets.Add(p.upstream.header.Get(name))
	}
	for _, spec := range p.opts.Faults {
		secrets.AddFault(spec)
	}
	p.masker = secrets.NewMasker(p.opts.SecretHeaders...)
}
