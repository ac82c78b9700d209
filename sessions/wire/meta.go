package wire

import "github.com/tidwall/gjson"

// MetaKey is a member of _meta that the protocol reserves.
type MetaKey string

// The reserved members of _meta.
const (
	MetaVersion            MetaKey = "io.modelcontextprotocol/protocolVersion"
	MetaClientCapabilities MetaKey = "io.modelcontextprotocol/clientCapabilities"
	MetaClientInfo         MetaKey = "io.modelcontextprotocol/clientInfo"
	MetaServerInfo         MetaKey = "io.modelcontextprotocol/serverInfo"
	MetaLogLevel           MetaKey = "io.modelcontextprotocol/logLevel"
	MetaSubscriptionID     MetaKey = "io.modelcontextprotocol/subscriptionId"
	MetaRelatedTask        MetaKey = "io.modelcontextprotocol/related-task"
	MetaProgressToken      MetaKey = "progressToken"
)

// TasksExtension is the key under which a peer lists the tasks extension in its capabilities.
const TasksExtension = "io.modelcontextprotocol/tasks"

// Path returns the gjson or sjson path from a message's params or result to the member.
func (k MetaKey) Path() string { return "_meta." + gjson.Escape(string(k)) }

// In looks the member up in a message's params or result.
func (k MetaKey) In(object string) gjson.Result { return gjson.Get(object, k.Path()) }

// Member writes "key":value, for use inside _meta. The value is raw JSON.
func (k MetaKey) Member(value string) string { return `"` + string(k) + `":` + value }
