package invariant

import (
	"regexp"
	"sync"

	"github.com/mcpmitm/mcpmitm/internal/lostsession"
)

// textKind is a kind of text that may give away the cause of a failure. A row of causes may be for several.
type textKind int

const (
	fromStderr        textKind = 1 << iota // a line of the standard error of a server that has ended
	fromSilence                            // the same, of a server that runs but does not answer
	fromCall                               // the error in which a call ended
	fromExit                               // how a process ended, as in "SIGKILL" or "status 127"
	fromNetwork                            // the error of a connection
	fromRefusal                            // the body of an HTTP refusal
	fromOldSSE                             // the same, for a POST to an endpoint of HTTP+SSE
	fromOtherRevision                      // the refusal of a handshake or a probe
	fromLostSession                        // the refusal of a request in a session

	// fromAnyFailure marks a cause that lies in how the server is set up. A missing file or permission may lie in a call's arguments.
	fromAnyFailure = fromStderr | fromCall
)

// knownCause is a usual cause of a failure. In means and try, ${1} stands for the pattern's first group.
type knownCause struct {
	from    textKind
	pattern string // a regular expression, in which case does not matter
	means   string // the cause, as a clause; empty if the text suggests a remedy but proves no cause
	try     string
}

// Remedies that several causes share.
const (
	tryFullPath     = "check the path, and give it in full: a client starts its servers in a folder of its own choosing"
	tryProgram      = "install it, or add its folder to PATH in the client's entry: a desktop client does not have your shell's PATH"
	tryVariable     = "set it in the env of the client's entry for this server: a client passes on few of your shell's variables"
	tryRuntime      = "give the full path of the right version, and put its folder first in PATH in the client's entry"
	tryDependencies = "install the server's dependencies for the runtime that the command starts"
	tryPackageName  = "check the package's name; a private one needs the registry's credentials"
	tryPrompt       = "give the answer as a flag or a variable, such as npx -y: stdin carries only messages"
	tryLines        = "update the server, or tell its author: on stdio each message is one line of JSON, with no header"
	tryStdio        = "start it with its stdio transport, or give the client its URL"
)

// causes is the table of usual causes. Of the rows that match a text, the first wins.
var causes = []knownCause{
	// Something is not installed.
	{fromAnyFailure, `No module named '?([\w.]+)`,
		"the Python module ${1} is missing",
		"install it for the Python that the command starts, or give the full path of your virtual environment's Python"},
	{fromAnyFailure, `cannot import name '(\w+)' from '([\w.]+)'`,
		"the Python module ${2} has no ${1}", "install the version of that module which the server was written for"},
	{fromStderr, `(?:Cannot find module|can't open file|no such file or directory(?::|, \w+)) '(?:[^']*/)?(~/[^']*)'`,
		"the ~ in ${1} was not replaced with your home folder", "write the path out: no shell reads a server's arguments"},
	{fromStderr, `(?:Cannot find module|can't open file) '((?:[/.]|\w:)[^']*)'`, "the file ${1} could not be opened", tryFullPath},
	{fromStderr, `Unable to access jarfile (.+)|^\S*sh: (?:line \d+: )?([^:]+): No such file`,
		"the file ${1}${2} could not be opened", tryFullPath},
	{fromAnyFailure, `Cannot find (?:module|package) '([^':]+)'`,
		"the Node package ${1} is missing", "run npm install in the server's folder; under npx, delete its cache, ~/.npm/_npx"},
	{fromStderr, `(?:cannot load such file -- |Can't locate |Could not load file or assembly ')([\w./-]+)`,
		"the library ${1} is missing", tryDependencies},
	{fromStderr, `(?:ClassNotFoundException:|NoClassDefFoundError:|Could not find or load main class) ([\w./$]+)`,
		"the Java class ${1} is missing", "give the class path as full paths, or build a jar that includes the dependencies"},
	{fromAnyFailure, `(?:error while loading shared libraries|Library not loaded): ([^\s:]+)`,
		"the shared library ${1} is missing", tryDependencies},
	{fromAnyFailure, `(?:spawn(?:Sync)? (\S+) ENOENT|exec: "([^"]+)": executable file not found|Failed to spawn: .([\w./-]+))`,
		"the program ${1}${2}${3} was not found", tryProgram},
	{fromStderr, `(?:command not found: (\S+)|^\S*sh: .*?(\S+): (?:command )?not found$|: (\S+): command not found$)`,
		"the program ${1}${2}${3} was not found", tryProgram},
	{fromStderr, `^\S*env: .?\w+(?:\\r|\r).?: No such file`,
		"the script has Windows line endings", "save it with LF line endings"},
	{fromStderr, `(?:^\S*env: ['‘]?([^\s'’]+)['’]?: No such file|'([^']+)' is not recognized as an internal)`,
		"the program ${1}${2} was not found", tryProgram},

	// A launcher could not get or run the package.
	{fromStderr, `(?:npm (?:error|ERR!).*404.* '([^']+)' is not in|Because (\S+) was not found in the package registry)`,
		"the registry has no package ${1}${2}", tryPackageName},
	{fromStderr, `npm (?:error|ERR!) 404`, "the registry has no such package", tryPackageName},
	{fromStderr, `No matching version found for (\S+?)\.?(?: |$)`,
		"the registry has no ${1}", "ask for a version that has been published"},
	{fromStderr, `could not determine executable to run|executable .* (?:is not provided|was not found) (?:by|in)`,
		"the package has no program of that name", "name the program as well: npx -p PACKAGE PROGRAM, or uvx --from PACKAGE PROGRAM"},
	{fromStderr, `npm (?:error|ERR!) (?:network|request to)|Failed to fetch: .http`,
		"the package could not be downloaded", "check the network and the proxy variables, or install the package beforehand"},
	{fromStderr, `Could not read (package\.json)|(go\.mod) file not found|No .(pyproject\.toml). found|find .(Cargo\.toml)`,
		"there is no ${1}${2}${3}${4} in the folder where the server was started",
		"name the project's folder in the command, as with npm --prefix, uv --directory or go -C: a client starts servers elsewhere"},
	{fromAnyFailure, `Cannot connect to the Docker daemon|failed to connect to the docker API|docker: error during connect`,
		"Docker is not running", "start Docker, and then the client again"},
	{fromStderr, `pull access denied for ([^\s,]+)|manifest for (\S+) not found`,
		"Docker could not pull ${1}${2}", "check the image's name and tag, or build it, or run docker login"},
	{fromStderr, `input device is not a TTY|cannot attach stdin to a TTY`,
		"Docker was asked for a terminal", "use docker run -i, without -t"},
	{fromStderr, `container name "([^"]+)" is already in use`,
		"a container named ${1} exists already", "leave out --name, and add --rm"},

	// The runtime is not the one that the server needs.
	{fromAnyFailure, `ReferenceError: (fetch|File|Blob|Headers|Request|Response|\w+Stream|performance|crypto|structuredClone) is not defined`,
		"this Node is too old to have ${1}", tryRuntime},
	{fromStderr, `SyntaxError: Unexpected token '(?:\?|\?\?=|\|\|=)'|ERROR: You must supply a command|find module 'node:`,
		"this Node is too old", tryRuntime},
	{fromStderr, `^npx: installed \d+ in`, "this npx is that of Node 14 or older", tryRuntime},
	{fromAnyFailure, `NODE_MODULE_VERSION|Could not locate the bindings file`,
		"a native module was not built for this version of Node",
		"run npm rebuild with the Node that the client starts; under npx, delete its cache, ~/.npm/_npx"},
	{fromStderr, `UnsupportedClassVersionError|You must install or update \.NET|requires go >=|` +
		`requires a different Python|(?:does not satisfy|incompatible with the project's) Python|version .GLIBC_[\d.]+' not found`,
		"the server needs another version of its runtime", tryRuntime},
	{fromStderr, `exec format error|bad CPU type|incompatible architecture`,
		"a program was built for another kind of machine", "install the build for this system and processor"},

	// Its settings or surroundings are wrong.
	{fromStderr, `^\S*sh: .*\bcd: (?:can't cd to (.+)|([^:]+): (?:No such file|Not a directory))`,
		"the shell could not enter the folder ${1}${2}", tryFullPath},
	{fromStderr, `^\S*sh: (?:.*syntax error|.*unexpected EOF while looking)`,
		"the shell found a mistake in the syntax of its command", "check the quotation marks and brackets, and try the command in a terminal"},
	{fromStderr, `(?-i)KeyError: '([A-Z][A-Z0-9]*_[A-Z0-9_]+)'|(\w+): (?:unbound variable|parameter (?:null or )?not set)`,
		"the variable ${1}${2} is not set", tryVariable},
	{fromAnyFailure, `(?-i)\b([A-Z][A-Z0-9]*_[A-Z0-9_]+)\W? (?i:(?:env\w* var\w* )?(?:is |was )?(?:required|not set|missing|must be set))`,
		"the variable ${1} is not set", tryVariable},
	{fromAnyFailure, `(?:missing|set the|required) (?:required )?env(?:ironment)? var(?:iable)?s?\W+(?-i:([A-Z][A-Z0-9_]+))`,
		"the variable ${1} is not set", tryVariable},
	{fromStderr, `\b(?:missing|please set) (?-i:([A-Z][A-Z0-9]*_[A-Z0-9_]+))\b`, "the variable ${1} is not set", tryVariable},
	{fromStderr, `validation errors? for \w*Settings (\w+) Field required`, "the setting ${1} has no value", tryVariable},
	{fromStderr, `an .Err. value: NotPresent|environment variable not found`, "a variable is not set", tryVariable},
	{fromStderr, `address already in use|EADDRINUSE|port is already allocated|Only one usage of each socket address`,
		"a port that it needs is in use", "stop the other copy of the server, or give this one another port"},
	{fromAnyFailure, `\bECONNREFUSED (\S+:\d+)|dial tcp (\S+): connect: connection refused`,
		"nothing listens at ${1}${2}, which the server needs",
		"start that service, or correct its address in the server's settings; in a container, localhost is the container itself"},
	{fromAnyFailure, `read-only file system(?::|, \w+) '([^/'][^']*)'`,
		"it tried to write to the relative path ${1}, but was started in a read-only folder",
		"give it a full path to write to, or start it in a folder of your own: a desktop client may start its servers in /"},
	{fromAnyFailure, `read-only file system|\bEROFS\b`, "it tried to write where nothing can be written", tryFullPath},
	{fromStderr, `permission denied|operation not permitted|\bEACCES\b|\bEPERM\b|Access is denied`,
		"it was denied a permission", "let the user who runs the client use what the line names"},
	{fromStderr, `no such file or directory(?::|, \w+) '((?:/|\w:)[^']*)'|open (/\S*): no such file`,
		"${1}${2} does not exist", tryFullPath},
	{fromStderr, `no such file or directory: '([\w-]+)'`, "the program or file ${1} was not found", tryProgram},
	{fromStderr, `no such file or directory(?::|, \w+) '([^']+)'|open (\S+): no such file|cannot open ([^/\s]\S*): No such file`,
		"the relative path ${1}${2}${3} leads nowhere from the folder where the server was started", tryFullPath},
	{fromStderr, `out of memory|\bMemoryError\b|OutOfMemory|memory allocation of \d+ bytes failed|cannot allocate memory`,
		"it ran out of memory", "give it more memory, or have it work on less at once"},
	{fromStderr, `EOFError: EOF when reading a line|/dev/tty\W.*(?:no such device|not configured)`,
		"it asked for input from a person", tryPrompt},
	{fromStderr, `^usage(?::| of )|arguments are required|unrecognized arguments|flag provided but not defined|` +
		`(?:bad|unknown|no such) (?:option|flag)|unexpected argument`,
		"it does not accept its arguments", "run the same command in a terminal, and give each argument as a word of its own"},

	// It runs, but is not reading messages.
	{fromSilence, `^Content-Length: \d+$`, "it puts a Content-Length header before each message, which MCP does not have", tryLines},
	{fromSilence, `(?:running|listening|serving|started|starting)\b.*?\b(?:on|at):? +(https?://[^\s,]+|port:? \d+|(?:localhost|[\d.]{7,})?:\d{4,5}\b)`,
		"it listens for HTTP (${1}) instead of reading stdin", tryStdio},
	{fromSilence, `\(y(?:es)?(?:/no?)?\)\W*$|\[y/n\]|^(?:enter|press) |(?:password|passphrase|token|key)[^:]{0,40}:$`,
		"it is waiting at a prompt", tryPrompt},
	{fromSilence, `authorize .*by visiting|waiting for (?:authoriz|authentic)ation`,
		"it is waiting for someone to sign in", "run the command once in a terminal, and sign in there"},
	{fromSilence, `will be installed|^Downloading |^go: downloading|Unable to find image .* locally|: Pulling f`,
		"it is still being downloaded", "run the command once in a terminal, so that the next start is quick"},

	// Only how it ended is known.
	{fromExit, `SIGKILL|status 137`, "", "look for what killed it: the system does that when memory runs out"},
	{fromExit, `SIG(?:SEGV|BUS|ILL|FPE)|status 13[2569]`, "", "reinstall or update the server, and tell its author: the crash is in native code, such as a compiled extension"},
	{fromExit, `status 0`, "", "check that the command starts the server, and not its help or installer; docker run needs -i, to keep stdin open"},

	{fromNetwork, `proxy at (\S+) answered CONNECT with 407`,
		"the proxy at ${1} wants credentials",
		"put the proxy's user and password in HTTPS_PROXY, or name the server in NO_PROXY"},
	{fromNetwork, `proxy at (\S+) answered CONNECT`,
		"the proxy at ${1} would not open a tunnel to it",
		"check that the proxy allows and can reach the server, or name the server in NO_PROXY"},
	{fromNetwork, `^proxyconnect`,
		"the proxy that HTTP_PROXY or HTTPS_PROXY names cannot be reached",
		"correct or unset that variable, or name the server in NO_PROXY"},
	{fromNetwork, `lookup (\S+?)(?: on \S+)?: no such host`,
		"DNS does not know the name ${1}",
		"check the spelling of the host, and whether the name exists only in a VPN or a container's network"},
	{fromNetwork, `lookup (\S+?)(?: on \S+)?: `,
		"the DNS lookup of ${1} failed",
		"check the network, and the machine's DNS settings"},
	{fromNetwork, `tcp (\S+): .*(?:connection refused|actively refused)`,
		"the connection was refused, so nothing listens at ${1}",
		"start the server, or correct the URL's port; in a container, localhost is the container itself"},
	{fromNetwork, `no route to host|network is unreachable`,
		"there is no route to its address",
		"check the network, the VPN and the URL's host"},
	{fromNetwork, `TLS handshake timeout`,
		"it did not finish the TLS handshake",
		"check whether that port speaks https"},
	{fromNetwork, `dial .*(?:i/o timeout|timed out)`,
		"the connection timed out",
		"check the URL's host and port, and any firewall in between"},
	{fromNetwork, `certificate has expired or is not yet valid|certificate is expired`,
		"its TLS certificate has expired, or is not yet valid",
		"renew the certificate, or check this machine's clock; --insecure skips the check"},
	{fromNetwork, `certificate is valid for|not valid for any names|doesn't contain any IP SANs|name does not match|legacy Common Name`,
		"its TLS certificate is for another name",
		"use a host that the certificate names, or add this one to it; --insecure skips the check"},
	{fromNetwork, `unknown authority|certificate is not trusted`,
		"its TLS certificate is not trusted",
		"trust its issuer with --ca FILE, or skip the check with --insecure"},
	{fromNetwork, `HTTP response to HTTPS client|does not look like a TLS handshake`,
		"the URL has https, but that port speaks plain HTTP",
		"write http:// in the URL"},
	{fromNetwork, `tls: certificate required|tls: bad certificate`,
		"it wants a TLS certificate from the client",
		"use an address of the server that does not ask for one"},
	{fromNetwork, `malformed HTTP (?:response|status code|version) "\\x15\\x03`,
		"the URL has http, but that port speaks TLS",
		"write https:// in the URL"},
	{fromNetwork, `malformed HTTP`,
		"that port does not speak HTTP",
		"check the URL's port"},

	{fromRefusal, `HTTP request (?:to an|was sent to) HTTPS|plain HTTP to an SSL`,
		"the URL has http, but that port speaks TLS",
		"write https:// in the URL"},
	{fromRefusal, `(?:invalid|forbidden|untrusted|disallowed) origin|origin\b.{0,80}not allowed|cross-origin`,
		"it does not allow the request's Origin",
		"add the client's origin to the server's allowed origins"},
	{fromRefusal, `(?:invalid|forbidden|untrusted|disallowed) host|\bhost\b.{0,80}not allowed|misdirected request`,
		"it does not allow the request's Host",
		"add the URL's host and port to the server's allowed hosts, which guard it against DNS rebinding"},
	{fromRefusal, `must accept|accept (?:header )?must|not acceptable`,
		"it refuses the request's Accept header",
		"have the client send Accept: application/json, text/event-stream"},
	{fromRefusal, `content-type must|unsupported media type`,
		"it refuses the request's Content-Type",
		"have the client send Content-Type: application/json"},
	{fromRefusal, `already initialized|already connected to a transport`,
		"it can serve only one session, and has had one",
		"restart the server and connect one client; its author can mend this with a new server and transport for each session"},
	{fromRefusal, `stream is not readable`,
		"a body parser in the server took the request before the MCP transport could read it",
		"update the server, or tell its author: after express.json(), req.body has to be passed to the transport"},

	{fromOldSSE, `session_?id (?:must be provided|is required)|missing session_?id`,
		"it wants the session key that an HTTP+SSE stream names", ""},
	{fromOtherRevision, `(?:unsupported|invalid|incompatible|unknown) (?:mcp[ -])?protocol.?version|version.{0,40}(?:not supported|mismatch)`,
		"it does not have the revision", ""},
	{fromOtherRevision, `before initiali[sz]ation|during session initiali[sz]ation`,
		"it has only revisions with a handshake", ""},
	{fromLostSession, lostsession.Pattern, "it does not have the session", ""},
}

// causePatterns has the pattern of each row of causes. They are compiled at the first failure, so a run that works never pays.
var causePatterns = sync.OnceValue(func() []*regexp.Regexp {
	patterns := make([]*regexp.Regexp, len(causes))
	for i, row := range causes {
		patterns[i] = regexp.MustCompile("(?i)" + row.pattern)
	}
	return patterns
})

// diagnosis is what a peer said about a failure, and what follows from that. Without a known cause it has only said.
type diagnosis struct {
	said, means, try string
}

// diagnose looks a text up in the table of causes.
func diagnose(from textKind, said string) diagnosis {
	for i, pattern := range causePatterns() {
		row := causes[i]
		if row.from&from == 0 {
			continue
		}
		if match := pattern.FindStringSubmatchIndex(said); match != nil {
			means := pattern.ExpandString(nil, row.means, said, match)
			try := pattern.ExpandString(nil, row.try, said, match)
			return diagnosis{said: said, means: string(means), try: string(try)}
		}
	}
	return diagnosis{said: said}
}
