package progress

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// Steps makes one status of several steps that may run at once. It is safe for concurrent use.
type Steps struct {
	Show func(Status)

	mu      sync.Mutex
	running map[string]string
}

// Update says that a step is running, and how far it is, if that is known.
func (s *Steps) Update(name, howFar string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		s.running = map[string]string{}
	}
	s.running[name] = name
	if howFar != "" {
		s.running[name] += " (" + howFar + ")"
	}
	s.show()
}

// End takes a step out of the status.
func (s *Steps) End(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, name)
	s.show()
}

func (s *Steps) show() {
	var status Status
	if len(s.running) > 0 {
		status.Text = "running " + strings.Join(slices.Sorted(maps.Values(s.running)), " and ")
	}
	s.Show(status)
}
