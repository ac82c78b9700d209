package proxy

import "github.com/mcpmitm/mcpmitm/mutate"

// clientPort is the way to an HTTP client: whichever of its session's exchanges can take the packet.
type clientPort struct{ link *link }

func (c clientPort) pick(pk *mutate.Packet) *exchange {
	x := c.link.exchanges[pk.Stream]
	if x != nil && x.takes(pk) {
		return x
	}
	if len(pk.Faults) > 0 || x != nil && x.w == nil {
		if streams := c.link.readable(); len(streams) > 0 {
			return c.link.exchanges[streams[0]]
		}
	}
	return nil
}

func (c clientPort) send(pk *mutate.Packet) (string, bool) {
	if x := c.link.exchanges[pk.Stream]; x != nil && pk.Origin == nil && x.call != nil && !x.forwarded && x.head == nil && !x.ended {
		x.standIn(pk.Faults)
	}
	x := c.pick(pk)
	if x == nil {
		return "", c.link.bridge != nil && c.link.bridge.keeps(pk)
	}
	x.put(pk)
	return x.stream, true
}

func (c clientPort) cut(pk *mutate.Packet, abrupt bool) {
	x := c.link.exchanges[pk.Stream]
	if x == nil || x.ended || x.w == nil {
		x = c.pick(pk)
	}
	if x != nil {
		x.cutOff(abrupt, pk.Faults)
	}
}

func (l *link) readable() (streams []string) {
	for _, stream := range l.Streams {
		if l.exchanges[stream].readable() {
			streams = append(streams, stream)
		}
	}
	return streams
}
