package stage

import (
	"strings"
	"sync"

	"github.com/shirou/gopsutil/v4/process"
)

// Escaped are the descendants of some stages' clients that left their process groups. Finding them means reading every process,
// so it is done once for many stages. The zero value is ready, and safe for concurrent use.
type Escaped struct{ servers sync.Map }

// Watch adds a stage's client.
func (e *Escaped) Watch(s *Stage) { e.servers.Store(s.Server, true) }

// Kill knows the descendants by the variable that they inherited, whose value no other process has.
func (e *Escaped) Kill() {
	all, _ := process.Pids() // where they cannot be listed, the groups were all that could be ended
	for _, pid := range all {
		p := process.Process{Pid: pid}
		env, _ := p.Environ()
		for _, variable := range env {
			if server, ok := strings.CutPrefix(variable, serverVariable); ok {
				if _, ours := e.servers.Load(server); ours {
					_ = p.Kill() // it may have just ended
				}
			}
		}
	}
}
