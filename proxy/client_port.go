package proxy

import "github.com/mcpmitm/mcpmitm/mutate"

// clientPort is the way to an HTTP client: whichever of its session's exchanges can take the packet.
type clientPort struct{ session *session }

// pick returns the exchange for a packet, or nil. Only what a fault had a hand in may leave its own stream for another.
func (c clientPort) pick(pk *mutate.Packet) *exchange {
	x := c.session.exchanges[pk.Stream]
	if x != nil && x.takes(pk) {
		return x
	}
	if len(pk.Faults) > 0 || x != nil && x.w == nil {
		for _, stream := range c.session.Streams {
			if other := c.session.exchanges[stream]; other.readable() {
				return other
			}
		}
	}
	return nil
}

func (c clientPort) send(pk *mutate.Packet) (string, bool) {
	own := c.session.exchanges[pk.Stream]
	if own != nil && pk.Origin == nil && own.call != nil && own.carriesRequest() {
		own.answerLocally(pk.Faults)
	}
	x := c.pick(pk)
	if x == nil {
		return "", false
	}
	x.put(pk)
	return x.stream, true
}

func (c clientPort) cut(pk *mutate.Packet, abrupt bool) {
	x := c.session.exchanges[pk.Stream]
	if x == nil || x.ended() || x.w == nil {
		x = c.pick(pk)
	}
	if x != nil {
		x.cutOff(abrupt, pk.Faults)
	}
}

// waitTaken has nothing to wait for, since each exchange slows down its own part of the server.
func (clientPort) waitTaken() {}

// oldestReadable returns the first stream on which the client could be given a message now, if there is one.
func (s *session) oldestReadable() []string {
	for _, stream := range s.Streams {
		if s.exchanges[stream].readable() {
			return []string{stream}
		}
	}
	return nil
}
