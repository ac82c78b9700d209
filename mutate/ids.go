package mutate

import (
	"cmp"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// idsUsed is what a fault has learnt about the ids of one side's requests.
type idsUsed struct {
	highest  wire.ID // since the last time that no request was open
	zeroFree bool    // the session has been watched from its start, and 0 has not been used
	watched  bool
	issued   int64 // ids that the fault has made up
}

// watchIDs keeps s.ids up to date for the requests of one side.
func (s *faultState) watchIDs(p Packet, asker wire.Side) {
	if !s.ids.watched {
		s.ids.watched = true
		s.ids.zeroFree = s.link.FromClient+s.link.FromServer <= 1
	}
	for _, part := range p.Message.Parts() {
		if part.Kind == wire.Request && p.From == asker {
			// Concurrent callers send their ids out of order, and a new client without a session starts counting again.
			if s.link.Open <= 1 {
				s.ids.highest = ""
			}
			s.ids.highest = higher(s.ids.highest, part.ID)
			if part.ID.Key() == "0" {
				s.ids.zeroFree = false
			}
		}
	}
}

// higher returns the id that a peer who counts would have used later.
func higher(a, b wire.ID) wire.ID {
	if cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) > 0 {
		return a
	}
	return b
}

// unknownID makes up an id of the same type as like, which neither a counter nor an earlier firing will have reached.
// As a number it fits in 31 bits, which any peer can hold.
func (s *faultState) unknownID(like wire.ID) wire.ID {
	s.ids.issued++
	// Each fault in the chain has a range of its own.
	n := 1_000_000_000 + int64(s.id%100)*10_000_000 + s.ids.issued%10_000_000
	if like.IsString() {
		return wire.ID(fmt.Sprintf(`"mcpmitm-%d"`, n))
	}
	return wire.ID(strconv.FormatInt(n, 10))
}

// nextID returns the id that a peer who counts would use after id: 8 for 7, and "req-10" for "req-09".
func (s *faultState) nextID(id wire.ID) wire.ID {
	one := big.NewInt(1)
	if n, ok := new(big.Int).SetString(human.Clip(string(id.Key()), 100), 10); ok {
		return wire.ID(n.Add(n, one).String())
	}
	if id.IsString() {
		text := wire.Unquote(string(id))
		stem := strings.TrimRight(text, "0123456789")
		if n, ok := new(big.Int).SetString(human.Clip(text[len(stem):], 100), 10); ok {
			return wire.ID(wire.Quote(fmt.Sprintf("%s%0*d", stem, len(text)-len(stem), n.Add(n, one))))
		}
	}
	return s.unknownID(id)
}
