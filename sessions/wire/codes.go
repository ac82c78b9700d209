package wire

// The error codes of JSON-RPC.
const (
	CodeParseError     = -32700
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternalError  = -32603
	CodeServerError    = -32000 // the first of the codes that JSON-RPC leaves to implementations
)

// The error codes of MCP.
const (
	CodeSessionNotFound    = -32001 // not in the specification; the TypeScript SDK sends it with a 404
	CodeResourceNotFound   = -32002 // legacy revisions only
	CodeURLElicitation     = -32042 // 2025-11-25 only
	CodeHeaderMismatch     = -32020 // this and the next two are in modern revisions only
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022
	CodeLastReserved       = -32099 // modern revisions keep the codes down to this one for later use
)
