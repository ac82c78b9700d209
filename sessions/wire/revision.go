package wire

import "slices"

// Revision is a version of the protocol. Revisions are dates, so they sort as strings. To learn what one allows, ask Has:
// comparing with a name gives the wrong answer as soon as there is a newer one.
type Revision string

// The published revisions.
const (
	Nov24 Revision = "2024-11-05"
	Mar25 Revision = "2025-03-26"
	Jun25 Revision = "2025-06-18"
	Nov25 Revision = "2025-11-25"
	Jul26 Revision = "2026-07-28"
)

// Feature is something that some revisions have and others lack. Revisions with a Handshake are called legacy, and
// Stateless ones modern.
type Feature uint64

// The features.
const (
	Handshake             Feature = 1 << iota // a conversation opens with initialize, and uses each request id once
	Stateless                                 // there is no handshake: each request names its revision in _meta
	StreamableHTTP                            // one URL takes every POST; before, HTTP meant HTTP+SSE
	Sessions                                  // a server on Streamable HTTP may issue an Mcp-Session-Id
	Resumption                                // a broken stream is resumed by a GET with Last-Event-ID
	PrimingEvents                             // a stream may open with an event that has an id and no data
	VersionHeaders                            // HTTP requests carry Mcp-Protocol-Version
	MirroredHeaders                           // HTTP requests repeat parts of their body in headers
	CancelByClosing                           // on HTTP, closing the response cancels the request
	Batches                                   // a receiver must take a batch
	BatchesBanned                             // a sender must not send one; 2024-11-05 says neither
	ResultType                                // every result has a resultType
	RoundTrips                                // a server sends no requests, and answers input_required instead
	Listening                                 // changes are announced through subscriptions/listen
	CacheHints                                // lists and resources say for how long they may be kept
	StructuredContent                         // a tool may have an outputSchema and return structuredContent
	ToolInputErrors                           // bad arguments get a result with isError, not a JSON-RPC error
	DefaultDialect                            // a schema without $schema is JSON Schema 2020-12
	CompletionsCapability                     // completion/complete needs a capability
	StrictCapabilities                        // using only what was negotiated is a MUST, not a SHOULD
	CoreTasks                                 // the requester asks for a task with params.task
	TaskExtension                             // tasks are an extension, and the server chooses to answer with one
	RetryField                                // a client waits for a stream's retry time before it resumes the stream
	ElicitationModes                          // a client declares which of form and url it takes, and whether it samples with tools
	ToolNameRules                             // a tool's name has a limited length and alphabet
	ReservedCodes                             // the error codes from -32020 to -32099 are the specification's, and its older ones are retired
	StrictCancellation                        // on stdio, nothing more is sent for a cancelled request
	MetaKeyRules                              // the keys of _meta have a set form
	TraceContext                              // traceparent in _meta is W3C Trace Context
	OriginStatus                              // a bad Origin is refused with 403, and no other status
	ResourceMetadata                          // a protected server names its authorization server, and a client names the resource
	SignInDiscovery                           // a client seeks metadata in a set order, and heeds its PKCE methods and a challenge's scope
	IssuerBinding                             // a client checks the issuer, keeps its credentials to one, and gives an application_type
	AudioContent                              // a content block may be audio
	ResourceLinks                             // a content block may be a resource_link
)

const (
	withSessions = Handshake | StreamableHTTP | Sessions | Resumption | CompletionsCapability | AudioContent
	fromJun25    = VersionHeaders | BatchesBanned | StructuredContent | StrictCapabilities | MetaKeyRules | ResourceMetadata |
		AudioContent | ResourceLinks
	fromNov25 = fromJun25 | ToolInputErrors | DefaultDialect | ElicitationModes | ToolNameRules | OriginStatus | SignInDiscovery
	fromJul26 = fromNov25 | Stateless | StreamableHTTP | CompletionsCapability | MirroredHeaders | CancelByClosing |
		ResultType | RoundTrips | Listening | CacheHints | TaskExtension | ReservedCodes | StrictCancellation | TraceContext |
		IssuerBinding
)

// revisions is the one table of what each revision has, oldest first.
var revisions = []struct {
	name     Revision
	features Feature
}{
	{Nov24, Handshake},
	{Mar25, withSessions | Batches},
	{Jun25, withSessions | fromJun25},
	{Nov25, withSessions | fromNov25 | PrimingEvents | RetryField | CoreTasks},
	{Jul26, fromJul26},
}

// Revisions lists the known revisions, oldest first.
func Revisions() []Revision { return RevisionsWith(0) }

// RevisionsWith lists the known revisions that have a feature, oldest first.
func RevisionsWith(f Feature) []Revision {
	var names []Revision
	for _, row := range revisions {
		if row.features&f == f {
			names = append(names, row.name)
		}
	}
	return names
}

// Latest returns the newest known revision.
func Latest() Revision { return revisions[len(revisions)-1].name }

// LatestWith returns the newest known revision that has a feature, or "" if none has it.
func LatestWith(f Feature) Revision {
	for _, row := range slices.Backward(revisions) {
		if row.features&f == f {
			return row.name
		}
	}
	return ""
}

// features returns what a known revision has, or zero. The checks ask many times for each message, so it compares dates as
// arrays, which needs no call.
func (r Revision) features() Feature {
	type date [len(Nov24)]byte
	if len(r) != len(date{}) {
		return 0
	}
	for i := len(revisions) - 1; i >= 0; i-- {
		if date([]byte(revisions[i].name)) == date([]byte(r)) {
			return revisions[i].features
		}
	}
	return 0
}

// Known reports whether r is one of Revisions.
func (r Revision) Known() bool { return r.features() != 0 }

// Has reports whether r has a feature. An unknown revision is taken to be like the newest known one that sorts before it,
// which is the best guess for carrying its traffic; to judge a peer, ask KnownToHave. The empty revision has nothing.
func (r Revision) Has(f Feature) bool {
	if features := r.features(); features != 0 {
		return features&f == f
	}
	for _, row := range slices.Backward(revisions) {
		if row.name < r {
			return row.features&f == f
		}
	}
	return false
}

// KnownToHave is Has without the guess: it is false for an unknown revision.
func (r Revision) KnownToHave(f Feature) bool {
	features := r.features()
	return features != 0 && features&f == f
}
