package proxy

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestACancelledRequestOfAHandlerGetsNoResponse(t *testing.T) {
	for range 200 {
		ctx, cancel := context.WithCancel(t.Context())
		resp, err := handlerTransport{http.HandlerFunc(func(http.ResponseWriter, *http.Request) { cancel() })}.
			RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
		if err == nil {
			resp.Body.Close()
		}
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v, %v", resp, err)
		}
	}
}
