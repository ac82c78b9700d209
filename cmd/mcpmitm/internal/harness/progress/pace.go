package progress

import "time"

// Unknown is the time left when any figure would mislead.
const Unknown time.Duration = -1

// Pace estimates the time left of a run that also spends time on things which will not come again.
type Pace struct {
	steps int
	took  time.Duration
}

// Add notes how long some ordinary steps took.
func (p *Pace) Add(steps int, took time.Duration) {
	p.steps += steps
	p.took += took
}

// Left returns how long the remaining steps will take. The first few are often slow, so it is Unknown until there is a sample
// of one step for every twenty that remain.
func (p *Pace) Left(remaining int) time.Duration {
	if p.steps <= remaining/20 || p.took == 0 || remaining <= 0 {
		return Unknown
	}
	return p.took / time.Duration(p.steps) * time.Duration(remaining)
}
