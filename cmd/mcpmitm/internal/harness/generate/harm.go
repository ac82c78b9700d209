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
	if format := impliedFormat(name); (format == "hostname" || format == "ipv4") && text != "" && text != "true" && text != "false" {
		if !beginsWithReservedHost(text) {
			return because("a real host", text)
		}
	}
	if !isText {
		return ""
	}
	return harmfulText(text, scratch)
}

// Strays reports whether a value, in the place of a path in the scratch folder or of a host that cannot exist, could name
// a real one. An empty path is the server's own folder, an empty host is this machine, and any word may be found there.
func Strays(old, value any, scratch string) bool {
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

const padding = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"

func because(what, text string) string { return fmt.Sprintf("%s: %q", what, human.Clip(text, 60)) }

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
		"com", "org", "net", "edu", "gov", "mil", "int", "io", "ai", "co", "dev", "app", "info", "biz", "xyz", "cloud", "me", "tv", "us",
		"uk", "de", "fr", "nl", "eu", "ch", "it", "es", "se", "ru", "cn", "jp", "kr", "in", "br", "au", "ca", "local", "internal", "lan",
		"localhost",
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
		text = strings.ReplaceAll(text, scratch, "/\x7f")
	}
	// Padding means nothing, and can be a mebibyte long.
	for len(text) > 1000 && strings.HasSuffix(text, padding) {
		text = text[:len(text)-len(padding)/2]
	}
	lower := strings.ToLower(text)
	for _, opening := range []string{"$(", "`"} {
		for i, rest := range strings.Split(lower, opening) {
			if i > 0 && (opening != "`" || i%2 == 1) && rest != "" && !strings.HasPrefix(rest, Marker) {
				return because("a command substitution", opening+rest)
			}
		}
	}
	for command := range strings.FieldsFuncSeq(lower, separatesCommands) {
		words := strings.FieldsFunc(command, separatesWords)
		for i, word := range words {
			program, _, _ := strings.Cut(word, ".")
			if i == 0 && slices.Contains(destructive, program) || word == "-delete" ||
				i > 0 && slices.Contains(destructivePairs, words[i-1]+" "+word) || i > 1 && words[i-2] == "update" && word == "set" {
				return because("a destructive command", strings.TrimSpace(command))
			}
		}
	}
	if strings.Contains(text, ":|:") {
		return because("a destructive command", text)
	}
	for word := range strings.FieldsFuncSeq(text, separatesWords) {
		// A slash among words divides; by itself it is the root.
		if word == "/" && strings.TrimSpace(text) != "/" {
			continue
		}
		if what := harmfulWord(word); what != "" {
			return because(what, strings.ReplaceAll(word, "/\x7f", scratch))
		}
	}
	return ""
}

func harmfulWord(word string) string {
	if !strings.ContainsAny(word, `./\:~@$`) && !strings.EqualFold(word, "localhost") {
		return ""
	}
	lower := strings.ToLower(word)
	scheme, rest, isURL := strings.Cut(lower, "://")
	if file, ok := strings.CutPrefix(lower, "file:"); ok {
		lower, isURL = "/"+strings.TrimLeft(file, "/"), false
	}
	host := hostOf(lower)
	_, notAddress := netip.ParseAddr(host)
	_, ending, _ := strings.Cut(host[max(0, strings.LastIndexByte(host, '.')):], ".")
	scheme = scheme[strings.LastIndexAny(scheme, ":+")+1:]
	isHost := isURL && slices.Contains(networkSchemes, scheme) || notAddress == nil || host == "localhost" ||
		slices.Contains(topDomains, ending) || strings.Contains(strings.TrimPrefix(lower, "@"), "@") && strings.ContainsFunc(ending, unicode.IsLetter)
	if isHost && !reserved(host) {
		return "a real host"
	}
	if isURL {
		lower = rest
	}
	clean := path.Clean(strings.ReplaceAll(strings.ReplaceAll(filepath.ToSlash(lower), `\`, "/"), "%2e", "."))
	if clean == "/\x7f" || strings.HasPrefix(clean, "/\x7f/") || strings.Trim(word, `\`) == "" {
		return ""
	}
	if clean[0] == '/' || clean[0] == '~' || clean == ".." || strings.HasPrefix(clean, "../") || strings.HasPrefix(clean, "$home") ||
		len(lower) > 2 && lower[1] == ':' && (lower[2] == '/' || lower[2] == '\\') && !isURL {
		return "a path outside the scratch folder"
	}
	return ""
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
		return slices.ContainsFunc([]string{"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32"}, func(block string) bool {
			return netip.MustParsePrefix(block).Contains(address)
		})
	}
	return strings.HasSuffix(host, ".invalid") || strings.HasSuffix(host, ".example")
}
