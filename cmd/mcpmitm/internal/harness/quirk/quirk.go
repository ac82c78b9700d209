// Package quirk lists what every server built on some SDK does, when mcpmitm's own client sends what no real client sends.
// The server's author did not write it and no user meets it, so it is advice, never a finding.
package quirk

import (
	"fmt"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/finding"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// ID is the check under which a quirk is reported.
const ID = "server.sdk-quirk"

// Quirk is one such behaviour.
type Quirk struct {
	Does string // completes "the server …"
	SDKs string // those in which it was seen
}

// The known quirks.
var (
	IgnoredBatch = Quirk{
		Does: "agrees to revision " + string(wire.LatestWith(wire.Batches)) + ", which has batches, and ignores them",
		SDKs: "the TypeScript SDK, the Python SDK or mcp-go over stdio",
	}
	NullCursor = Quirk{
		Does: "answers a null cursor with -32603, not -32602",
		SDKs: "the TypeScript SDK",
	}
	QuotedNumber = Quirk{
		Does: `takes a quoted number, such as "7", where its schema asks for a number`,
		SDKs: "the Python SDK's FastMCP",
	}
)

// Advice returns the quirk as seen at one event, for rig.Rig's Report. Its words are always the same, so a run has it once.
func (q Quirk) Advice(at wire.Place) wire.Finding {
	message := fmt.Sprintf("the server %s, as does every server built on %s", q.Does, q.SDKs)
	return finding.Make(wire.Finding{ID: ID, Session: at.Session, Seq: at.Seq, Message: message})
}

// IsNullCursor reports whether a request, and the code of the error that it drew, show NullCursor.
func IsNullCursor(request *wire.Message, code int64) bool {
	return code == wire.CodeInternalError && request.Param("cursor").Raw == "null"
}

// IsQuotedNumber reports whether taking a raw JSON value for a JSON Schema type shows QuotedNumber.
func IsQuotedNumber(schemaType, value string) bool {
	quoted := gjson.Parse(value)
	if quoted.Type != gjson.String || !gjson.Valid(quoted.Str) || gjson.Parse(quoted.Str).Type != gjson.Number {
		return false
	}
	_, err := strconv.ParseInt(quoted.Str, 10, 64)
	return schemaType == "number" || schemaType == "integer" && err == nil
}
