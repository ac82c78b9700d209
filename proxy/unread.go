package proxy

import (
	"fmt"
	"io"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/framing"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// dropUnread records a message that cannot cross a bridge, and fails the requests that it concerns.
func (p *Proxy) dropUnread(s *session, o *mutate.Origin, outline string) {
	p.recordOnly(s, p.identify(s, o), false)
	m := wire.Parse(outline)
	if b, bridged := s.backend.(*bridge); bridged && !m.IsJSON() {
		b.carryOut(b.router.FailAll("mcpmitm: a message of the server's was too large or too deep to pass the bridge"))
		return
	}
	p.answerUnread(s, o.Event.From, &m)
}

// maxOutlinedBody is how much more of an oversize body is read to find its id.
const maxOutlinedBody = 256 << 20

// readOutline reads the rest of a body that a bridge will refuse as too large.
func (x *exchange) readOutline() error {
	text, err := framing.ReadOutline(io.MultiReader(strings.NewReader(x.body), io.LimitReader(x.rest, maxOutlinedBody)))
	outline := wire.Parse(text)
	x.outline = &outline
	return err
}

// answerUnread gives an error to whoever would wait for ever because a message cannot cross a bridge: the sender of a request,
// or the receiver of a response. Only the message's framing.Outline is known.
func (p *Proxy) answerUnread(s *session, from wire.Side, outline *wire.Message) {
	text := fmt.Sprintf("mcpmitm: a message of the %s's is over --max-message, or nested too deeply, to pass the bridge", from)
	code := wire.CodeInternalError
	if s.ownClient {
		code = wire.CodeServerError // as in generalCode
	}
	for _, m := range outline.Parts() {
		if m.ID == "" || m.Kind != wire.Request && m.Kind != wire.Response {
			continue
		}
		waiting := from
		if m.Kind == wire.Response {
			waiting = from.Other()
		} else if from == wire.Client {
			s.owed.given(&mutate.Packet{Message: m}) // or the error would count as the answer to another request
		}
		answer := ownMessage(waiting, "", wire.BuildError(m.ID, code, text, ""))
		if waiting == wire.Client {
			s.receive(answer) // a bridge must find the caller's exchange
		} else {
			p.receive(s, answer)
		}
	}
}
