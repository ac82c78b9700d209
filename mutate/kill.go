package mutate

var kill = Fault{
	Name:    "kill",
	Summary: "a dead server in place of the message",
	Detail:  "A server that mcpmitm started is killed. A remote server is not harmed: the proxy breaks off the session's streams instead.",
	Example: "kill tool=search times=1",
	On:      anyKind,
	Effects: Loses | EndsConnection | EndsSession | KillsServer,
	behaviour: behaviour{fire: func(s *faultState, p Packet) bool {
		s.act(Action{Verb: Kill, Packet: p})
		return true
	}},
}
