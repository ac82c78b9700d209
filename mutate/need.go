package mutate

import "github.com/mcpmitm/mcpmitm/sessions/wire"

// need is what a fault or a form asks of the transports.
type need uint8

const (
	nothing        need = iota
	byteStream          // the receiver reads bytes, not whole messages
	framed              // the receiver reads several messages from one stream of bytes
	fromHTTPClient      // the sender is a client that speaks HTTP
	httpReceiver        // the receiver speaks HTTP
	httpClient          // the client speaks HTTP
	eventStream         // the receiver is a client that speaks HTTP
)

// unmet says why a message from one side cannot be given what is needed, or is "" if it can.
func (n need) unmet(from wire.Side, client, server wire.Transport) string {
	receiver := client
	if from == wire.Client {
		receiver = server
	}
	needsHTTPClient := n == httpClient || n == fromHTTPClient || n == eventStream || n == httpReceiver && from == wire.Server
	switch {
	case (n == byteStream || n == framed) && receiver == wire.Custom:
		return "it changes how bytes are written, and the " + string(from.Other()) + " is handed whole messages"
	case n == framed && from == wire.Client && server == wire.HTTP:
		return "on HTTP each message to the server is a request of its own"
	case n == fromHTTPClient && from == wire.Server:
		return "it answers the client in the server's place; use from=client"
	case n == eventStream && from == wire.Client:
		return "only a server sends event streams; use from=server"
	case n == httpReceiver && from == wire.Client && server != wire.HTTP:
		return "it needs a server that speaks HTTP, not " + string(server) + "; use --url"
	case needsHTTPClient && client == wire.Custom:
		return "it needs a client that speaks HTTP, and this one is handed whole messages; give the fault to a proxy that has --listen"
	case needsHTTPClient && client != wire.HTTP:
		return "it needs a client that speaks HTTP, not " + string(client) + "; use --listen"
	}
	return ""
}
