package stage

import (
	"fmt"
	"net/http"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/loopback"
)

// Browse does what a user's browser does with the address of a sign-in that is approved at once: it follows the redirect to the
// client. It goes to no address outside this machine.
func Browse(address string) error {
	client := &http.Client{Transport: loopbackOnly{}, Timeout: time.Minute}
	resp, err := client.Get(address)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

type loopbackOnly struct{}

func (loopbackOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	if !loopback.IsHost(r.URL.Hostname()) {
		return nil, fmt.Errorf("the gauntlet's browser stays on loopback, and %s is not there", r.URL.Host)
	}
	return http.DefaultTransport.RoundTrip(r)
}
