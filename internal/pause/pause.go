// Package pause is a sleep that can be cut short.
package pause

import "time"

// For waits until the time is up or stop is closed, and reports whether it waited for the whole time.
func For(d time.Duration, stop <-chan struct{}) bool {
	select {
	case <-time.After(d):
		return true
	case <-stop:
		return false
	}
}
