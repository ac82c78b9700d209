package proxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strconv"
	"sync"
)

// handlerTransport makes requests of a handler in this process, and streams its responses as a connection would.
type handlerTransport struct{ handler http.Handler }

func (t handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(r.Context())
	in := r.WithContext(ctx)
	in.RequestURI = r.URL.RequestURI()
	if in.Body == nil {
		in.Body = http.NoBody
	}
	if in.Host == "" {
		in.Host = r.URL.Host
	}
	if trace := httptrace.ContextClientTrace(ctx); trace != nil && trace.WroteRequest != nil {
		trace.WroteRequest(httptrace.WroteRequestInfo{}) // the handler is given the request whole
	}
	body, pipe := io.Pipe()
	w := &pipeResponse{header: http.Header{}, pipe: pipe, ready: make(chan struct{})}
	if trace := httptrace.ContextClientTrace(ctx); trace != nil {
		w.interim = trace.Got1xxResponse
	}
	// If the handler panics before it has sent a head, there is no body to carry the error, so RoundTrip returns it.
	failed := make(chan error, 1)
	context.AfterFunc(ctx, func() { pipe.CloseWithError(ctx.Err()) })
	go func() {
		defer cancel()
		defer in.Body.Close()
		defer func() {
			if cause := recover(); cause != nil {
				err := fmt.Errorf("%w: the handler gave up: %v", io.ErrUnexpectedEOF, cause)
				failed <- err
				pipe.CloseWithError(err)
			}
		}()
		t.handler.ServeHTTP(w, in)
		// A handler that returns because the request was cancelled has not answered it with an empty 200.
		if ctx.Err() == nil {
			w.Flush()
			pipe.Close()
		}
	}()
	select {
	case <-w.ready:
	case <-ctx.Done():
		if !isClosed(w.ready) {
			select {
			case err := <-failed:
				return nil, err
			default:
				return nil, ctx.Err()
			}
		}
	}
	w.response.Request, w.response.Body = r, cancellingBody{body, cancel}
	return &w.response, nil
}

type cancellingBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b cancellingBody) Close() error {
	b.cancel()
	return b.ReadCloser.Close()
}

type pipeResponse struct {
	header   http.Header
	response http.Response
	pipe     *io.PipeWriter
	once     sync.Once
	ready    chan struct{}                         // the head is complete
	interim  func(int, textproto.MIMEHeader) error // gets 1xx responses; may be nil
}

func (w *pipeResponse) Header() http.Header { return w.header }

func (w *pipeResponse) WriteHeader(status int) {
	if w.response.StatusCode != 0 {
		return
	}
	if status < http.StatusOK {
		if w.interim != nil {
			_ = w.interim(status, textproto.MIMEHeader(w.header)) // WriteHeader has no way to fail
		}
		return
	}
	w.response = http.Response{
		StatusCode: status, Status: fmt.Sprint(status, " ", http.StatusText(status)),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{}, ContentLength: -1,
	}
	for name, values := range w.header.Clone() {
		if len(values) > 0 {
			w.response.Header[name] = values
		}
	}
	if length, err := strconv.ParseInt(w.header.Get("Content-Length"), 10, 64); err == nil {
		w.response.ContentLength = length
	}
}

func (w *pipeResponse) Flush() {
	w.WriteHeader(http.StatusOK)
	w.once.Do(func() { close(w.ready) })
}

func (w *pipeResponse) Write(b []byte) (int, error) {
	w.Flush()
	if len(b) == 0 {
		return 0, nil
	}
	return w.pipe.Write(b)
}
