package testkit

import (
	"bytes"
	"io"
	"net/http"
)

// Relay has a reverse proxy read each request whole first. Otherwise net/http may close the body as the response begins, while the
// proxy is still looking for its end, and that cuts the connection.
func Relay(proxy http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	})
}
