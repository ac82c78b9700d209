package faulttest

import (
	"net/http"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// losesItsStream is the script of a call that runs, and whose stream then ends in one way on stdio and another on HTTP.
func losesItsStream(onStdio, onHTTP string) script {
	return func(r *rig, c *client) {
		c.run(call(1, "a"))
		if r.Client == wire.Stdio {
			c.gets(onStdio)
			return
		}
		c.gets(onHTTP)
		if r.posts() {
			c.works()
		}
	}
}

func wantHeader(r *rig, got any, name, want string) {
	r.t.Helper()
	if value := got.(http.Header).Get(name); value != want {
		r.t.Errorf("%s is %q, want %q", name, value, want)
	}
}

var connections = map[string]script{
	"cut tool=a":           losesItsStream(ended, ended),
	"cut tool=a as=reset":  losesItsStream("", broken),
	"cut tool=a as=inside": losesItsStream(result(1, "a")[:37]+ended, broken),
	"cut on=request tool=a as=inside": func(r *rig, c *client) {
		c.send(call(1, "a"))
		if half := call(1, "a")[:34]; r.Server == wire.Stdio {
			r.serverGets(half + ended)
		} else {
			r.serverGets(half + broken)
		}
	},
	"kill tool=a": func(r *rig, c *client) {
		c.run(call(1, "a"))
		if got := r.next(c.got); got != ended && got != broken {
			r.t.Errorf("the client got %s", got)
		}
		if r.Server == wire.Stdio {
			r.serverGets(ended)
		}
	},
	"status tool=a code=429 retry-after=1500ms": func(r *rig, c *client) {
		c.send(call(1, "a"))
		c.gets("429 Too Many Requests")
		wantHeader(r, c.header.Load(), "Retry-After", "2")
		c.works()
	},
	"status on=response tool=a code=504": func(r *rig, c *client) {
		c.run(call(1, "a"))
		if r.old {
			c.gets(broken)
			return
		}
		c.gets("504 Gateway Timeout")
		c.works()
	},
	"header tool=a name=X-Fault value=yes": func(r *rig, c *client) {
		c.run(call(1, "a"))
		c.gets(result(1, "a"))
		if !r.old {
			wantHeader(r, c.header.Load(), "X-Fault", "yes")
		}
	},
	"header on=request tool=a name=Content-Type": func(r *rig, c *client) {
		c.run(call(1, "a"))
		wantHeader(r, r.server.header.Load(), "Content-Type", "")
		c.gets(result(1, "a"))
	},
	"expire-session nth=1 times=1": func(r *rig, c *client) {
		for id := 1; id <= 2; id++ {
			c.send(call(id, "a"))
			c.gets("404 Not Found")
		}
		if r.posts() {
			c.exchange(r.t.Context(), http.MethodGet, c.url, "")
			c.gets("404 Not Found")
		}
		r.connect().works()
		r.earned = []string{"session.used-after-404"}
	},
	"cross-session tool=secret*": func(r *rig, c *client) {
		c.run(call(1, "secret-1"))
		c.gets(result(1, "secret-1"))
		other := r.connect()
		other.run(call(7, "secret-2"))
		other.gets(result(7, "secret-1"))
	},
}
