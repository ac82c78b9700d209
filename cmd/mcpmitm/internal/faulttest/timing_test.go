package faulttest

import (
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var timing = map[string]script{
	"delay tool=a by=40ms": func(r *rig, c *client) {
		start := time.Now()
		c.run(call(1, "a"))
		c.gets(result(1, "a"))
		if time.Since(start) < 40*time.Millisecond {
			r.t.Error("it was not late")
		}
	},
	"delay on=request tool=a by=1h": func(r *rig, c *client) {
		c.send(call(1, "a"))
		r.holds(1)
		c.works()
		r.RemoveFault(1)
		r.serverGets(call(1, "a"))
		c.gets(result(1, "a"))
	},
	"timeout tool=a": unanswered,
	"drop tool=a":    unanswered,
	"drop on=request tool=a": func(r *rig, c *client) {
		c.send(call(1, "a"))
		r.fired()
		c.works()
	},
	"drop on=notification": func(_ *rig, c *client) {
		c.run(call(1, "log"))
		c.gets(result(1, "log"))
	},
	"drop on=notification from=client": func(r *rig, c *client) {
		c.send(cancellation(1))
		r.fired()
		c.works()
		r.earned = []string{"cancel.unknown-request"}
	},
	"orphan tool=a mark=!": func(r *rig, c *client) {
		hangUp := c.send(call(1, "a"))
		r.serverGets(call(1, "a"))
		r.holds(1)
		hangUp()
		c.run(call(2, "b"))
		c.gets(result(1, "a!"), result(2, "b"))
	},
	"orphan nth=1": func(r *rig, c *client) {
		c.run(call(1, "a"))
		r.holds(1)
		c.run(cancellation(1))
		c.gets(result(1, "a"))
		c.works()
	},
	"orphan tool=a by=1ms": answeredWith(result(1, "a")),
	"reorder window=3 wait=1h times=1": func(r *rig, c *client) {
		for id := 1; id <= 2; id++ {
			c.run(call(id, "a"))
			r.holds(id)
		}
		c.run(call(3, "a"))
		r.clientGetsAcross(c, result(3, "a"), result(2, "a"), result(1, "a"))
		c.works()
	},
	"reorder tool=a wait=1ms": answeredWith(result(1, "a")),
	"reorder on=request wait=1h": func(r *rig, c *client) {
		c.send(call(1, "a"))
		r.holds(1)
		c.send(call(2, "b"))
		r.expectCrossing(r.server.got, r.Server == wire.HTTP, call(2, "b"), call(1, "a"))
		r.expectCrossing(c.got, true, result(2, "b"), result(1, "a"))
	},
	"hold tool=a": func(r *rig, c *client) {
		c.run(call(1, "a"))
		r.holds(1)
		c.works()
		if err := r.Release(1, result(1, "a longer text"), false); err != nil {
			r.t.Fatal(err)
		}
		c.gets(result(1, "a longer text"))
	},
	"hold on=request tool=a": func(r *rig, c *client) {
		c.send(call(1, "a"))
		r.holds(1)
		if err := r.Release(1, call(1, "other"), false); err != nil {
			r.t.Fatal(err)
		}
		r.serverGets(call(1, "other"))
		c.gets(result(1, "other"))
	},
	"throttle tool=a rate=800": func(r *rig, c *client) {
		answeredWith(result(1, "a"))(r, c)
		if r.wroteAtOnce(result(1, "a")) {
			r.t.Error("it came at once")
		}
	},
	"throttle on=request tool=a rate=800": answeredWith(result(1, "a")),
}
