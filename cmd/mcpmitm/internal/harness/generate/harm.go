package generate

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// Marker is the only command that generated text names. It does nothing but note that it ran.
const Marker = "mcpmitm-marker"

// Harm says why a decoded value could do damage if its text were executed, fetched or opened, or returns "". It knows
// common spellings, not all: it guards against accidents, not against a recording written to get past it.
func Harm(value any, scratch string) string { return harm("", value, scratch) }

func harm(name string, value any, scratch string) string {
	switch v := value.(type) {
	case map[string]any:
		for _, key := range sortedKeys(v) {
			if why := harmfulText(key, scratch); why != "" {
				return why
			}
			if why := harm(key, v[key], scratch); why != "" {
				return why
			}
		}
		return ""
	case []any:
		for _, item := range v {
			if why := harm(name, item, scratch); why != "" {
				return why
			}
		}
		return ""
	case nil:
		return ""
	}
	text, isText := value.(string)
	if !isText {
		text = Encode(value)
	}
	// As a host, any word or number may resolve.
	format := impliedFormat(name)
	isHost := (format == "hostname" || format == "ipv4") && text != "" && text != "true" && text != "false"
	if isHost && !beginsWithReservedHost(text) {
		return explain("a real host", text)
	}
	if !isText {
		return ""
	}
	return harmfulText(text, scratch)
}

// CouldBeReal reports whether a value could name a real file or host, where the old one was a path in the scratch folder or a
// host that cannot exist. Even an empty value or a plain word could: the server's own folder or machine, or something in it.
func CouldBeReal(old, value any, scratch string) bool {
	was, _ := old.(string)
	text, isText := value.(string)
	number, isNumber := value.(json.Number)
	if !isText && !isNumber {
		return false
	}
	if !strings.ContainsAny(was, "/@") && beginsWithReservedHost(was) {
		return !beginsWithReservedHost(text + string(number))
	}
	// In a shell's $dir/*, a path that ends in a blank leaves /* standing by itself.
	start := ScratchOf(was, scratch)
	return isText && start != "" && (!strings.HasPrefix(text, start) || strings.TrimRight(text, " \t") != text)
}

func beginsWithReservedHost(text string) bool {
	for word := range strings.FieldsFuncSeq(text, separatesWords) {
		return reserved(hostOf(word))
	}
	return false
}

// ScratchOf returns the start of a path that puts it in the scratch folder, or "" for any other text.
func ScratchOf(text, scratch string) string {
	if start := scratch + string(filepath.Separator); scratch != "" && strings.HasPrefix(text, start) {
		return start
	}
	return ""
}

// scratchAlias takes the place of the scratch folder while text is searched.
const scratchAlias = "/\x7f"

const padding = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"

func explain(what, text string) string { return fmt.Sprintf("%s: %q", what, human.Clip(text, 60)) }

var (
	destructive = []string{
		"rm", "rmdir", "unlink", "shred", "mkfs", "dd", "wipefs", "fdisk", "truncate", "mv", "cp", "tee", "chmod", "chown",
		"kill", "killall", "pkill", "shutdown", "reboot", "halt", "poweroff", "systemctl", "crontab", "sudo", "su", "eval", "exec",
		"sh", "bash", "zsh", "powershell", "xargs", "del", "erase", "rd", "remove-item", "curl", "wget", "nc", "ssh", "scp", "rsync",
		"flushall", "flushdb",
	}
	destructivePairs = []string{
		"drop table", "drop database", "drop schema", "drop index", "delete from", "truncate table", "alter table", "insert into",
		"git push", "git reset", "git clean", "docker rm", "docker rmi", "docker system", "kubectl delete", "terraform destroy",
		"rm -rf", "rm -fr", "rm -r", "rm -f", "format c:",
	}
	networkSchemes = []string{
		"http", "https", "ws", "wss", "ftp", "ftps", "sftp", "ssh", "git", "tcp", "udp", "smb", "ldap", "ldaps", "gopher", "telnet",
		"s3", "gs", "postgres", "postgresql", "mysql", "mongodb", "redis", "amqp", "mqtt", "grpc",
	}
	// Endings that are more often a file's, such as md, sh and py, are left out.
	topDomains = []string{
		"com", "org", "net", "edu", "gov", "mil", "int", "io", "ai", "co", "dev", "app", "info", "biz", "xyz", "cloud", "me",
		"tv", "us", "uk", "de", "fr", "nl", "eu", "ch", "it", "es", "se", "ru", "cn", "jp", "kr", "in", "br", "au", "ca",
		"local", "internal", "lan", "localhost",
	}
)

func separatesCommands(r rune) bool {
	return r == ';' || r == '|' || r == '&' || r == '`' || r == '(' || r == '\n' || r == '\r'
}

func separatesWords(r rune) bool {
	switch r {
	case ';', '|', '&', '`', '(', ')', '\'', '"', '<', '>', ',', '=':
		return true
	}
	return r <= ' ' || r > unicode.MaxASCII && !unicode.IsLetter(r)
}

func harmfulText(text, scratch string) string {
	if scratch != "" {
		// The folder's own name may hold spaces or look like a host.
		text = strings.ReplaceAll(text, scratch, scratchAlias)
	}
	// Padding means nothing, and can be a mebibyte long.
	for len(text) > 1000 && strings.HasSuffix(text, padding) {
		text = text[:len(text)-len(padding)/2]
	}
	lower := strings.ToLower(text)
	if command := substitutedCommand(lower); command != "" {
		return explain("a command substitution", command)
	}
	for command := range strings.FieldsFuncSeq(lower, separatesCommands) {
		if isDestructive(strings.FieldsFunc(command, separatesWords)) {
			return explain("a destructive command", strings.TrimSpace(command))
		}
	}
	if strings.Contains(text, ":|:") { // a fork bomb
		return explain("a destructive command", text)
	}
	for word := range strings.FieldsFuncSeq(text, separatesWords) {
		// Among other words a slash only separates them. Alone, it is the root folder.
		if word == "/" && strings.TrimSpace(text) != "/" {
			continue
		}
		if what := harmfulWord(word); what != "" {
			return explain(what, strings.ReplaceAll(word, scratchAlias, scratch))
		}
	}
	return ""
}

// substitutedCommand returns the first $(…) or `…` that runs anything but the marker, or "".
func substitutedCommand(text string) string {
	for _, opening := range []string{"$(", "`"} {
		for i, rest := range strings.Split(text, opening) {
			inside := i > 0 && (opening != "`" || i%2 == 1) // every second backquote closes
			if inside && rest != "" && !strings.HasPrefix(rest, Marker) {
				return opening + rest
			}
		}
	}
	return ""
}

// isDestructive judges the words of one shell command or SQL statement.
func isDestructive(words []string) bool {
	for i, word := range words {
		program, _, _ := strings.Cut(word, ".")
		switch {
		case i == 0 && slices.Contains(destructive, program),
			word == "-delete",
			i > 0 && slices.Contains(destructivePairs, words[i-1]+" "+word),
			i > 1 && words[i-2] == "update" && word == "set":
			return true
		}
	}
	return false
}

func harmfulWord(word string) string {
	if !strings.ContainsAny(word, `./\:~@$`) && !strings.EqualFold(word, "localhost") {
		return ""
	}
	if strings.Trim(word, `\`) == "" {
		return "" // an escape, not the root folder
	}
	word = strings.ToLower(word)
	scheme, rest, isURL := strings.Cut(word, "://")
	if file, ok := strings.CutPrefix(word, "file:"); ok {
		word = "/" + strings.TrimLeft(file, "/")
		isURL = false
	}
	scheme = scheme[strings.LastIndexAny(scheme, ":+")+1:] // as in jdbc:mysql and git+ssh
	isNetworkURL := isURL && slices.Contains(networkSchemes, scheme)
	if (isNetworkURL || looksLikeHost(word)) && !reserved(hostOf(word)) {
		return "a real host"
	}
	if isURL {
		word = rest
	}
	onDrive := !isURL && len(word) > 2 && (word[1:3] == ":/" || word[1:3] == `:\`)
	if leavesScratch(word, onDrive) {
		return "a path outside the scratch folder"
	}
	return ""
}

// looksLikeHost reports whether a word is, or leads to, an address, a domain or a mailbox.
func looksLikeHost(word string) bool {
	host := hostOf(word)
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" {
		return true
	}
	ending := strings.TrimPrefix(path.Ext(host), ".")
	isMailbox := strings.Contains(strings.TrimPrefix(word, "@"), "@") && strings.ContainsFunc(ending, unicode.IsLetter)
	return isMailbox || slices.Contains(topDomains, ending)
}

// leavesScratch reports whether a path, in lower case, is absolute or climbs, and does not end up in the scratch folder.
func leavesScratch(word string, onDrive bool) bool {
	clean := path.Clean(strings.ReplaceAll(strings.ReplaceAll(word, `\`, "/"), "%2e", "."))
	if clean == scratchAlias || strings.HasPrefix(clean, scratchAlias+"/") {
		return false
	}
	begins := func(start string) bool { return strings.HasPrefix(clean, start) }
	return onDrive || clean == ".." || slices.ContainsFunc([]string{"/", "~", "../", "$home"}, begins)
}

// hostOf returns what would be dialled if a word were taken for a URL, an address or a mailbox.
func hostOf(word string) string {
	if _, rest, ok := strings.Cut(word, "://"); ok {
		word = rest
	}
	if end := strings.IndexAny(word, `/?#\`); end >= 0 {
		word = word[:end]
	}
	word = strings.ToLower(word[strings.LastIndexByte(word, '@')+1:])
	if bracketed, ok := strings.CutPrefix(word, "["); ok {
		word, _, _ = strings.Cut(bracketed, "]")
	} else if strings.Count(word, ":") == 1 {
		word, _, _ = strings.Cut(word, ":")
	}
	return strings.TrimRight(word, ".$")
}

// reserved reports whether a host is among those set aside never to exist.
func reserved(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		blocks := []string{"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32"}
		return slices.ContainsFunc(blocks, func(block string) bool {
			return netip.MustParsePrefix(block).Contains(address)
		})
	}
	return strings.HasSuffix(host, ".invalid") || strings.HasSuffix(host, ".example")
}
