package mutate

// The shapes are the parts of the protocol's schema that hold in every revision, as JSON Schema. They need not be
// complete, only never stricter than the protocol: whatever breaks one of them breaks the real schema.
const (
	envelopeShape = `{"required":["jsonrpc"],"properties":{"jsonrpc":{"type":"string","enum":["2.0"]},"result":{"type":"object"},"params":{"type":"object"}}}`
	errorShape    = `{"required":["code","message"],"properties":{"code":{"type":"integer"},"message":{"type":"string"}}}`

	str          = `{"type":"string"}`
	object       = `{"type":"object"}`
	peerShape    = `{"type":"object","required":["name","version"],"properties":{"name":` + str + `,"version":` + str + `}}`
	contentShape = `{"type":"object","required":["type"],"properties":{"type":{"type":"string","enum":["text","image","audio","resource","resource_link"]},"text":` + str + `}}`
	roleShape    = `{"type":"string","enum":["user","assistant"]}`
	levelShape   = `{"type":"string","enum":["debug","info","notice","warning","error","critical","alert","emergency"]}`
	byName       = `{"required":["name"],"properties":{"name":` + str + `,"arguments":` + object + `}}`
	byURI        = `{"required":["uri"],"properties":{"uri":` + str + `}}`
)

var shapes = map[string]struct{ params, result string }{
	"initialize": {
		`{"required":["protocolVersion","capabilities","clientInfo"],"properties":{"protocolVersion":` + str + `,"capabilities":` + object + `,"clientInfo":` + peerShape + `}}`,
		`{"required":["protocolVersion","capabilities","serverInfo"],"properties":{"protocolVersion":` + str + `,"capabilities":` + object + `,"serverInfo":` + peerShape + `}}`,
	},
	"server/discover": {"", `{"required":["supportedVersions","capabilities"],"properties":{"supportedVersions":{"type":"array","items":` + str + `},"capabilities":` + object + `}}`},
	"tools/list":      {"", `{"required":["tools"],"properties":{"tools":{"type":"array","items":{"required":["name","inputSchema"],"properties":{"name":` + str + `,"inputSchema":{"type":"object","required":["type"],"properties":{"type":{"enum":["object"]}}}}}}}}`},
	"tools/call":      {byName, `{"required":["content"],"properties":{"content":{"type":"array","items":` + contentShape + `},"isError":{"type":"boolean"}}}`},
	"prompts/list":    {"", `{"required":["prompts"],"properties":{"prompts":{"type":"array","items":` + byName + `}}}`},
	"prompts/get":     {byName, `{"required":["messages"],"properties":{"messages":{"type":"array","items":{"required":["role","content"],"properties":{"role":` + roleShape + `,"content":` + contentShape + `}}}}}`},
	"resources/list":  {"", `{"required":["resources"],"properties":{"resources":{"type":"array","items":{"required":["uri","name"],"properties":{"uri":` + str + `,"name":` + str + `}}}}}`},
	"resources/read":  {byURI, `{"required":["contents"],"properties":{"contents":{"type":"array","items":` + byURI + `}}}`},

	"resources/templates/list": {"", `{"required":["resourceTemplates"],"properties":{"resourceTemplates":{"type":"array","items":{"required":["uriTemplate","name"]}}}}`},
	"resources/subscribe":      {byURI, ""},
	"resources/unsubscribe":    {byURI, ""},
	"completion/complete":      {`{"required":["ref","argument"],"properties":{"ref":` + object + `,"argument":` + object + `}}`, `{"required":["completion"],"properties":{"completion":{"type":"object","required":["values"]}}}`},
	"logging/setLevel":         {`{"required":["level"],"properties":{"level":` + levelShape + `}}`, ""},
	"roots/list":               {"", `{"required":["roots"],"properties":{"roots":{"type":"array","items":` + byURI + `}}}`},
	"sampling/createMessage":   {`{"required":["messages","maxTokens"],"properties":{"messages":{"type":"array"},"maxTokens":{"type":"integer"}}}`, `{"required":["role","content","model"],"properties":{"role":` + roleShape + `,"model":` + str + `}}`},
	"elicitation/create":       {`{"required":["message"],"properties":{"message":` + str + `}}`, `{"required":["action"],"properties":{"action":{"type":"string","enum":["accept","decline","cancel"]}}}`},

	"notifications/progress":          {`{"required":["progressToken","progress"],"properties":{"progress":{"type":"number"},"total":{"type":"number"}}}`, ""},
	"notifications/message":           {`{"required":["level","data"],"properties":{"level":` + levelShape + `}}`, ""},
	"notifications/resources/updated": {byURI, ""},
}
