package proxy

import "github.com/mcpmitm/mcpmitm/mutate"

// clientPort is the way to an HTTP client: whichever of its session's exchanges can take the packet.
type clientPort struct{ session *session }

func (c clientPort) pick(pk *mutate.Packet) *exchange {
	x := c.session.exchanges[pk.Stream]
	if x != nil && x.takes(pk) {
		return x
	}
	if len(pk.Faults) > 0 || x != nil && x.w == nil {
		if streams := c.session.readable(); len(streams) > 0 {
			return c.session.exchanges[streams[0]]
		}
	}
	return nil
}

func (c clientPort) send(pk *mutate.Packet) (string, bool) {
	if x := c.session.exchanges[pk.Stream]; x != nil && pk.Origin == nil && x.call != nil && !x.forwarded && x.head == nil && !x.ended {
		x.answerLocally(pk.Faults)
	}
	x := c.pick(pk)
	if x == nil {
		return "", c.session.bridge != nil && c.session.bridge.keeps(pk)
	}
	x.put(pk)
	return x.stream, true
}

func (c clientPort) cut(pk *mutate.Packet, abrupt bool) {
	x := c.session.exchanges[pk.Stream]
	if x == nil || x.ended || x.w == nil {
		x = c.pick(pk)
	}
	if x != nil {
		x.cutOff(abrupt, pk.Faults)
	}
}

func (c clientPort) waitTaken() {
	if b := c.session.bridge; b != nil {
		b.p.startWrites()
		b.waitForReaders()
	}
}

func (s *session) readable() (streams []string) {
	for _, stream := range s.Streams {
		if s.exchanges[stream].readable() {
			streams = append(streams, stream)
		}
	}
	return streams
}
