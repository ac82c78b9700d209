package clientconfig

import (
	"regexp"
	"slices"
	"strings"
)

// Client says where one client keeps its files, and how it starts the servers in them.
type Client struct {
	Name   string
	Source string // of what this row says about starting a server

	files    []place
	fileName string // a file with this name is the client's, wherever it is
	section  string // so is one in no known place that lists its servers under this key

	passes      []string       // the only variables of its own that a server gets; nil for all
	hidesNames  *regexp.Regexp // of the variables that it holds back even so
	hidesValues *regexp.Regexp
	adds        []string // NAME=value, in which ${workspaceFolder} is filled in
	appendsPath bool     // an entry's PATH goes after the client's own

	folder    folder
	variables syntax
}

// folder is where a server runs if its entry does not say.
type folder int

const (
	projectOrCurrent folder = iota // the project that the file belongs to, else the folder in which the client was started
	projectOrHome
	root
)

// The names that clients have for an entry's settings, the preferred one first.
var (
	URLKeys     = []string{"httpUrl", "serverUrl", "url"}
	HeaderKeys  = []string{"headers", "http_headers"}
	commandKeys = []string{"command"}
	envKeys     = []string{"env"}
)

// sdkDefault is what the TypeScript and Python SDKs pass to a server unless they are told otherwise.
var sdkDefault = []string{"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"}

// onWindows are passed there as well, since few programs start without them.
var onWindows = []string{
	"APPDATA", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE", "PROGRAMFILES",
	"SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "USERNAME", "USERPROFILE",
}

const assumed = "no source says what environment it gives, so the SDKs' default is assumed"

var clients = []*Client{
	{
		Name: "Claude Desktop", Source: "the MCP debugging guide",
		files: []place{{inConfig, "Claude/claude_desktop_config.json"}}, fileName: "claude_desktop_config.json",
		passes: sdkDefault, folder: root,
	},
	{
		Name: "Claude Code", Source: "code.claude.com/docs/en/mcp and /env-vars, 2026-08-22",
		files: []place{{inClaude, ".claude.json"}, {inProject, ".mcp.json"}},
		adds:  []string{"CLAUDECODE=1", "CLAUDE_PROJECT_DIR=${workspaceFolder}"}, variables: braced,
	},
	{
		Name: "Cursor", Source: assumed,
		files:  []place{{inHome, ".cursor/mcp.json"}, {inProject, ".cursor/mcp.json"}},
		passes: sdkDefault, variables: editor,
	},
	{
		Name: "VS Code", Source: "extHostMcpNode.ts in microsoft/vscode",
		files: []place{
			{inConfig, "Code/User/mcp.json"}, {inConfig, "Code/User/profiles/*/mcp.json"},
			{inConfig, "Code - Insiders/User/mcp.json"}, {inConfig, "Code - Insiders/User/profiles/*/mcp.json"},
			{inConfig, "VSCodium/User/mcp.json"}, {inConfig, "VSCodium/User/profiles/*/mcp.json"},
			{inHome, ".copilot/mcp-config.json"}, {inProject, ".vscode/mcp.json"},
		},
		section: "servers", appendsPath: true, folder: projectOrHome, variables: editor | tilde,
	},
	{
		Name: "Windsurf", Source: assumed,
		files:  []place{{inHome, ".codeium/windsurf/mcp_config.json"}},
		passes: sdkDefault, variables: editor,
	},
	{
		Name: "Gemini CLI", Source: "environmentSanitization.ts and mcp-client.ts in release 0.72.0",
		files: []place{{inHome, ".gemini/settings.json"}, {inProject, ".gemini/settings.json"}},
		hidesNames: regexp.MustCompile(`(?i)TOKEN|SECRET|PASSWORD|PASSWD|KEY|AUTH|CREDENTIAL|CREDS|PRIVATE|CERT|` +
			`^(CLIENT_ID|DB_URI|CONNECTION_STRING|DATABASE_URL|AWS_DEFAULT_REGION|AZURE_(CLIENT|TENANT)_ID|SLACK_WEBHOOK_URL|` +
			`TWILIO_ACCOUNT_SID|GOOGLE_CLOUD_(PROJECT|ACCOUNT)|FIREBASE_PROJECT_ID)$`),
		hidesValues: regexp.MustCompile(`(?i)-----BEGIN |(https?|ftp|smtp)://[^:\s]+:[^@\s]+@|(gh[pousr]|github_pat)_\w{36}|` +
			`AIzaSy.{33}|AKIA\w{16}|eyJ[\w-]*\.[\w-]*\.|[sr]k_(live|test)_\w{24}|xox[abpr]-\w`),
		adds: []string{"GEMINI_CLI=1"}, variables: braced | bare,
	},
	{
		Name: "Codex", Source: "codex-rs/rmcp-client/src/utils.rs in openai/codex",
		files:   []place{{inCodex, "config.toml"}, {inProject, ".codex/config.toml"}},
		section: tomlSection,
		passes: []string{
			"HOME", "LOGNAME", "PATH", "SHELL", "USER", "LANG", "LC_ALL", "TERM", "TMPDIR", "TZ", "__CF_USER_TEXT_ENCODING",
		},
	},
}

// unknownClient reads a file that is nobody's. It gives a server as little as any client does, and fills in what most do.
var unknownClient = &Client{Name: "an unknown client", Source: assumed, passes: sdkDefault, variables: braced | editor}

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
