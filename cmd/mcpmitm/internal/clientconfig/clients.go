package clientconfig

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// Client says where one client keeps its files, and how it starts the servers in them.
type Client struct {
	Name   string
	Source string // of what this row says about starting a server

	files        []place
	preferred    []place    // if there is a file here, the client reads no other
	fileName     string     // a file with this name is the client's, wherever it is
	sections     []section  // an entry in one of these is the client's, if the file's path does not tell and a dialect fits
	key          string     // where it looks for servers, besides its sections; "" for the common section
	commonFile   string     // the name of a file of its own that has the common section even so
	extensionKey string     // an entry with only this key is of a server that an extension starts
	dialects     []*Dialect // nil for the common one
	plainJSON    bool       // it refuses a comment and a trailing comma
	mayBeFussy   bool       // it is said to refuse a byte order mark, and a number in place of text
	onlyCommands bool       // it refuses an entry with a URL
	rules        rules
	offLists     []offList

	passes      []string              // the only variables of its own that a server gets; nil for all
	hidesNames  func() *regexp.Regexp // of the variables that it holds back even so
	hidesValues func() *regexp.Regexp
	adds        []string // NAME=value, in which ${workspaceFolder} is filled in
	appendsPath bool     // an entry's PATH goes after the client's own
	lacksShell  bool     // it is started from a dock or a menu, and does not ask a shell for the user's PATH

	folder       folder
	variables    syntax
	envVariables syntax // what holds besides in the values of an entry's own variables
}

// folder is where a server runs if its entry does not say.
type folder int

const (
	projectOrCurrent folder = iota // the project that the file belongs to, else the folder in which the client was started
	projectOrHome
	root
)

// sdkDefault is what the TypeScript and Python SDKs pass to a server unless they are told otherwise.
var sdkDefault = []string{"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"}

// onWindows are passed there as well, since few programs start without them.
var onWindows = []string{
	"APPDATA", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE", "PROGRAMFILES",
	"SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "USERNAME", "USERPROFILE",
}

const assumed = "no source says what environment it gives, so the SDKs' default is assumed"

// The files that several settings of a row name.
var (
	claudeState    = place{base{"CLAUDE_CONFIG_DIR", homeFolder, ""}, ".claude.json"}
	claudeSettings = []place{
		{base{"CLAUDE_CONFIG_DIR", homeFolder, ".claude"}, "settings.json"},
		{inProject, ".claude/settings.json"}, {inProject, ".claude/settings.local.json"},
	}
	inGeminiHome   = base{"GEMINI_CLI_HOME", homeFolder, ""}
	geminiSettings = []place{{inGeminiHome, ".gemini/settings.json"}, {inProject, ".gemini/settings.json"}}
)

// Where two clients have the same section, the one with a dialect of its own comes first.
var clients = []*Client{
	{
		Name: "Claude Desktop", Source: "the MCP debugging guide",
		files: []place{{inConfig, "Claude/claude_desktop_config.json"}}, fileName: "claude_desktop_config.json",
		// The Windows build that is an MSIX package.
		preferred: []place{{inLocalAppData, "Packages/*Claude*/LocalCache/Roaming/Claude/claude_desktop_config.json"}},
		passes:    sdkDefault, folder: root, plainJSON: true, mayBeFussy: true, onlyCommands: true, lacksShell: true,
	},
	{
		Name: "Claude Code", Source: "code.claude.com/docs/en/mcp and /env-vars, 2026-08-22",
		files:    []place{claudeState, {inProject, ".mcp.json"}},
		sections: []section{{path: "projects/*/mcpServers"}}, plainJSON: true, rules: claudeCodeRules,
		offLists: []offList{
			{files: []place{claudeState}, path: "projects/*/disabledMcpServers"},
			{files: []place{claudeState}, path: "projects/*/disabledMcpjsonServers", of: ".mcp.json"},
			{files: claudeSettings, path: "disabledMcpjsonServers", of: ".mcp.json"},
			{files: claudeSettings, path: "deniedMcpServers", form: excludedObjects},
		},
		adds: []string{"CLAUDECODE=1", "CLAUDE_PROJECT_DIR=${workspaceFolder}"}, variables: braced,
	},
	{
		Name: "Cursor", Source: assumed,
		files:  []place{{inHome, ".cursor/mcp.json"}, {inProject, ".cursor/mcp.json"}},
		passes: sdkDefault, variables: editor,
	},
	{
		Name: "opencode", Source: "packages/opencode/src/mcp/index.ts in anomalyco/opencode, and opencode.ai/docs/config",
		files: []place{
			{inXDGConfig, "opencode/opencode.json"}, {inXDGConfig, "opencode/opencode.jsonc"}, {inXDGConfig, "opencode/config.json"},
			{base{variable: "OPENCODE_CONFIG_DIR"}, "opencode.json"}, {base{variable: "OPENCODE_CONFIG_DIR"}, "opencode.jsonc"},
			{inProject, ".opencode/opencode.json"}, {inProject, ".opencode/opencode.jsonc"},
			{inProject, "opencode.json"}, {inProject, "opencode.jsonc"},
		},
		sections: []section{{path: "mcp", mixed: true}, {path: "mcp/servers"}}, key: "mcp",
		dialects:  []*Dialect{{Command: "command", Env: "environment", Stdio: "local", types: []string{"remote"}}},
		variables: envOrFile, rules: opencodeRules,
	},
	{
		Name: "VS Code", Source: "extHostMcpNode.ts in microsoft/vscode",
		files: []place{
			{inConfig, "Code/User/mcp.json"}, {inConfig, "Code/User/profiles/*/mcp.json"},
			{inConfig, "Code - Insiders/User/mcp.json"}, {inConfig, "Code - Insiders/User/profiles/*/mcp.json"},
			{inConfig, "VSCodium/User/mcp.json"}, {inConfig, "VSCodium/User/profiles/*/mcp.json"},
			{base{"COPILOT_HOME", homeFolder, ".copilot"}, "mcp-config.json"}, {inProject, ".vscode/mcp.json"},
		},
		sections: []section{{path: "servers"}, {path: "mcp/servers"}}, key: "servers", commonFile: "mcp-config.json",
		appendsPath: true, folder: projectOrHome, variables: editor | tilde,
	},
	{
		Name: "Windsurf", Source: assumed,
		files:  []place{{inHome, ".codeium/windsurf/mcp_config.json"}},
		passes: sdkDefault, variables: editor,
	},
	{
		Name: "Devin", Source: assumed,
		files: []place{
			{inXDGConfig, "devin/mcp_config.json"}, {inAppData, "devin/mcp_config.json"},
			{inProject, ".devin/mcp_config.json"}, {inProject, ".devin/mcp_config.local.json"},
		},
		passes: sdkDefault, variables: editor,
	},
	{
		Name: "Gemini CLI", Source: "environmentSanitization.ts and mcp-client.ts in release 0.72.0",
		files: geminiSettings, rules: geminiRules,
		offLists: []offList{
			{files: geminiSettings, path: "mcp/excluded"},
			{files: geminiSettings, path: "mcp/allowed", form: allowedNames},
			{files: []place{{inGeminiHome, ".gemini/mcp-server-enablement.json"}}, form: switches},
		},
		hidesNames: lazy.Regexp(`(?i)TOKEN|SECRET|PASSWORD|PASSWD|KEY|AUTH|CREDENTIAL|CREDS|PRIVATE|CERT|` +
			`^(CLIENT_ID|DB_URI|CONNECTION_STRING|DATABASE_URL|AWS_DEFAULT_REGION|AZURE_(CLIENT|TENANT)_ID|SLACK_WEBHOOK_URL|` +
			`TWILIO_ACCOUNT_SID|GOOGLE_CLOUD_(PROJECT|ACCOUNT)|FIREBASE_PROJECT_ID)$`),
		hidesValues: lazy.Regexp(`(?i)-----BEGIN |(https?|ftp|smtp)://[^:\s]+:[^@\s]+@|(gh[pousr]|github_pat)_\w{36}|` +
			`AIzaSy.{33}|AKIA\w{16}|eyJ[\w-]*\.[\w-]*\.|[sr]k_(live|test)_\w{24}|xox[abpr]-\w`),
		adds: []string{"GEMINI_CLI=1"}, variables: braced | bare, envVariables: emptyIfUnset,
	},
	{
		Name: "Codex", Source: "codex-rs/rmcp-client/src/utils.rs in openai/codex",
		files:    []place{{base{"CODEX_HOME", homeFolder, ".codex"}, "config.toml"}, {inProject, ".codex/config.toml"}},
		sections: []section{{path: tomlSection}}, key: tomlSection, rules: codexRules,
		passes: []string{
			"HOME", "LOGNAME", "PATH", "SHELL", "USER", "LANG", "LC_ALL", "TERM", "TMPDIR", "TZ", "__CF_USER_TEXT_ENCODING",
		},
	},
	{
		Name: "Zed", Source: "crates/context_server/src/transport/stdio_transport.rs in zed-industries/zed",
		files: []place{
			{inXDGConfig, "zed/settings.json"}, {inHome, ".config/zed/settings.json"}, {inAppData, "Zed/settings.json"},
			{inProject, ".zed/settings.json"},
		},
		sections: []section{{path: "context_servers"}}, key: "context_servers", extensionKey: "settings",
		dialects: []*Dialect{{Command: "path", Args: "args", Env: "env", Stdio: "stdio", within: "command"}, common},
	},
	{
		Name: "goose", Source: "crates/goose/src/agents/extension_manager.rs in block/goose",
		files: []place{
			{inXDGConfig, "goose/config.yaml"}, {inAppData, "Block/goose/config/config.yaml"},
			{base{variable: "GOOSE_PATH_ROOT"}, "config/config.yaml"},
		},
		sections: []section{{path: "extensions", mixed: true}}, key: "extensions",
		dialects: []*Dialect{{Command: "cmd", Args: "args", Env: "envs", Stdio: "stdio", FillsFromEnv: true}},
	},
	{
		Name: "Amp", Source: "a run of release 0.0.1790142911",
		files: []place{
			{inXDGConfig, "amp/settings.json"}, {inXDGConfig, "amp/settings.jsonc"},
			{inProject, ".amp/settings.json"}, {inProject, ".amp/settings.jsonc"},
		},
		sections: []section{{path: "amp.mcpServers"}}, key: "amp.mcpServers", rules: ampRules, variables: braced | noDefault,
	},
	{
		Name: "Cline", Source: "McpHub.ts and schemas.ts in cline/cline",
		files: []place{
			{base{"CLINE_DIR", homeFolder, ".cline"}, "data/settings/cline_mcp_settings.json"},
			{inConfig, "*/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"},
		},
		fileName: "cline_mcp_settings.json", sections: []section{{path: "mcpServers"}},
		dialects: []*Dialect{{Command: "command", Args: "args", Env: "env", Stdio: "stdio", within: "transport"}},
		passes:   sdkDefault, variables: envOnly, rules: clineRules,
	},
}

// unknownClient reads a file that is nobody's. It gives a server as little as any client does, and fills in what most do.
var unknownClient = &Client{Name: "an unknown client", Source: assumed, passes: sdkDefault, variables: braced | editor}

// IsKnown reports whether the client is a real one, and not what is assumed for a file that is nobody's.
func (c *Client) IsKnown() bool { return c != unknownClient }

// ID returns the name as it is typed, such as claude-code.
func (c *Client) ID() string { return strings.ToLower(strings.ReplaceAll(c.Name, " ", "-")) }

// ClientIDs lists the known clients.
func ClientIDs() []string {
	var ids []string
	for _, c := range clients {
		ids = append(ids, c.ID())
	}
	return ids
}

// ClientNamed returns the client with a name or an ID, or nil.
func ClientNamed(name string) *Client {
	i := slices.Index(ClientIDs(), (&Client{Name: name}).ID())
	if i < 0 {
		return nil
	}
	return clients[i]
}
