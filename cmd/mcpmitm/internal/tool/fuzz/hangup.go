package fuzz

import (
	"context"
	"slices"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// A server may refuse a broken envelope by ending the session, as every one on the Go SDK does over stdio. That is advice:
// nothing has crashed, no other session is harmed, and no real client sends such a message.

// unreadableMessage matches the last words of a Go program that passes the SDK's error to log.Fatal.
var unreadableMessage = lazy.Regexp(`its last stderr: .*(invalid message version tag|unmarshaling jsonrpc message|` +
	`invalid (character|trailing data|request)|JSON-RPC batching|empty batch|parse error)`)

// excuseHangUp turns the end of a session into advice, if it was the server's way to refuse the last input.
func (b *batch) excuseHangUp(ctx context.Context, inputs []input) {
	last := len(b.verdicts) - 1
	if b.Saved != nil || slices.IndexFunc(b.verdicts, verdict.fatal) != last {
		return
	}
	in, v := inputs[last], b.verdicts[last]
	if v.outcome != crashed || in.breakage == "" || in.legalBreakage {
		return
	}
	if b.isRemote() {
		if _, err := b.session(ctx, in.subject.header); err != nil {
			return
		}
	} else if !exitedInOrder(b.client.Exit(), v.detail) {
		return
	}
	b.verdicts[last] = verdict{outcome: refused, advice: hangsUp, sessionOver: true}
	b.endSession = append(b.endSession, in.breakage)
}

func exitedInOrder(exit wire.Exit, summary string) bool {
	return exit == wire.Exit{} || exit == wire.Exit{Code: 1} && unreadableMessage().MatchString(summary)
}

// knownToEndSession reports whether an input would only cost a new session to show the same advice again.
func (f *Fuzzer) knownToEndSession(in input) bool { return slices.Contains(f.endSession, in.breakage) }
