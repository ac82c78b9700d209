package faulttest

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const madeUpID = 1010000001

func cancelledByProxy(id any) string {
	return strings.Replace(cancellation(id), "}}", `,"reason":"cancelled by mcpmitm"}}`, 1)
}

var ids = map[string]script{
	"duplicate tool=a copies=2 mark=!": answeredWith(result(1, "a"), result(1, "a!"), result(1, "a!")),
	"duplicate on=request tool=a": func(r *rig, c *client) {
		c.send(call(1, "a"))
		r.expectCrossing(r.server.got, r.Server == wire.HTTP, call(1, "a"), call(madeUpID, "a"))
		c.gets(result(1, "a"))
		c.works()
	},
	"duplicate on=notification": func(_ *rig, c *client) {
		c.run(call(1, "log"))
		c.gets(logLine, logLine, result(1, "log"))
	},
	"duplicate method=roots/list": func(r *rig, c *client) {
		c.run(call(1, "ask"))
		c.gets(askRoots, result(1, "ask"))
		c.run(roots)
		r.serverGets(roots)
		c.works()
	},
	"wrong-id tool=a mark=!":     answeredWith(result(madeUpID, "a!")),
	"wrong-id tool=a as=next":    answeredWith(result(2, "a")),
	"wrong-id tool=a as=type":    answeredWith(result(`"1"`, "a")),
	"wrong-id tool=a as=null":    answeredWith(result("null", "a")),
	"wrong-id tool=a as=missing": answeredWith(strings.Replace(result(1, "a"), `"id":1,`, "", 1)),
	"wrong-id on=request tool=a": arrivesAs(call(madeUpID, "a"), result(madeUpID, "a")),
	"swap-ids wait=1h times=1": func(r *rig, c *client) {
		c.run(call(1, "a"))
		r.holds(1)
		c.run(call(2, "b"))
		r.clientGetsAcross(c, result(2, "a"), result(1, "b"))
		c.works()
	},
	"forge tool=a mark=!":       answeredWith(result(2, "a!"), result(1, "a")),
	"rename-id tool=a":          arrivesAs(call(`"1"`, "a"), result(1, "a")),
	"rename-id tool=a as=zero":  arrivesAs(call(0, "a"), result(1, "a")),
	"rename-id tool=a as=large": arrivesAs(call(9007203549708291, "a"), result(1, "a")),
	"rename-id method=roots/list as=zero": func(r *rig, c *client) {
		c.run(call(1, "ask"))
		c.gets(strings.Replace(askRoots, `"roots"`, "0", 1), result(1, "ask"))
		c.send(strings.Replace(roots, `"roots"`, "0", 1))
		r.serverGets(roots)
	},
	"cancel tool=silent": func(r *rig, c *client) {
		c.send(call(1, "silent"))
		r.expectCrossing(r.server.got, r.Server == wire.HTTP, call(1, "silent"), cancelledByProxy(1))
		if r.posts() && r.Server == wire.Stdio {
			c.gets(ended) // a bridge expects no answer any more
		}
		c.works()
	},
	"cancel tool=a as=late": func(r *rig, c *client) {
		c.run(call(1, "a"))
		c.gets(result(1, "a"))
		r.serverGets(cancelledByProxy(1))
		c.works()
	},
}
