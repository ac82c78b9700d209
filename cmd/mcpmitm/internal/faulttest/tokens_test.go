package faulttest

var tokens = map[string]script{
	"expire-token":           refusesToken("401 Unauthorized", false),
	"expire-token as=always": refusesToken("401 Unauthorized", true),
	"demand-scope":           refusesToken("403 Forbidden", false),
	"demand-scope as=always": refusesToken("403 Forbidden", true),
}

func refusesToken(status string, always bool) script {
	return func(r *rig, c *client) {
		c.works() // a request without a token is left to the server
		other := r.connect()
		for _, caller := range []*client{c, other} {
			caller.token.Store("the-first-token")
			caller.send(call(1, "a"))
			if r.Server == "http" && caller == c {
				r.serverGets(`{"jsonrpc":"2.0","id":0,"method":"ping"}`)
			}
			caller.gets(status)
		}
		c.token.Store("the-second-token")
		if always {
			c.send(call(2, "a"))
			c.gets(status)
			return
		}
		c.run(call(2, "a"))
		c.gets(result(2, "a"))
	}
}
