package secret

import (
	"net/http"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// MaskCommand returns a command line with its secrets hidden: the values of flags, variables and headers that are named
// like one, credentials in URLs, and known tokens.
func MaskCommand(argv []string) []string { return maskCommand(argv, hide) }

func maskCommand(argv []string, replace replacer) []string {
	masked := slices.Clone(argv)
	for i, arg := range argv {
		flag := ""
		if i > 0 && strings.HasPrefix(argv[i-1], "-") && !strings.HasPrefix(arg, "--") {
			flag = argv[i-1]
		}
		name, value, assigns := strings.Cut(arg, "=")
		switch {
		case secretArgument(flag) || (flag == "-u" || flag == "--user") && strings.Contains(arg, ":"):
			masked[i] = replaceOnce(arg, replace)
		case assigns && secretArgument(name) && flag != "-c":
			masked[i] = name + "=" + replaceOnce(value, replace)
		default:
			masked[i] = maskAssignments(maskCredentials(maskDSN(arg, replace), replace), secretArgument, replace)
		}
	}
	return masked
}

// secretArgument reports whether a flag or a variable holds a secret. A bare "key" is one here, unlike in JSON.
func secretArgument(name string) bool {
	lower := strings.ToLower(name)
	return !strings.ContainsAny(name, "= /:") && !strings.HasPrefix(name, "--no-") &&
		(secretName(name) || strings.HasSuffix(lower, "_key") || strings.HasSuffix(lower, "-key") || lower == "--basic")
}

// MaskTarget hides the secrets in a server's command line or URL.
func MaskTarget(t wire.Target) wire.Target { return maskTarget(t, hide) }

// MaskHeader hides the secrets in the first line of a recording.
func MaskHeader(h wire.Header) wire.Header {
	h.Target = MaskTarget(h.Target)
	h.Faults = mapStrings(h.Faults, MaskFault)
	return h
}

func maskTarget(t wire.Target, replace replacer) wire.Target {
	t.Command, t.URL = maskCommand(t.Command, replace), maskKnownTokens(maskURL(t.URL, replace), replace)
	return t
}

// MaskFault hides a credential that a fault puts in a header, or in a message under a key that is named like a secret.
func MaskFault(spec string) string { return maskSpec(spec, hide) }

func maskSpec(spec string, replace replacer) string {
	for word := range strings.FieldsSeq(spec) {
		option, place, _ := strings.Cut(word, "=")
		place = strings.Trim(place, `"'`)
		key := place[strings.LastIndexByte(place, '.')+1:]
		if option == "name" && credentialHeader(http.CanonicalHeaderKey(place)) || option == "path" && secretName(key) {
			spec = maskAssignments(spec, func(key string) bool { return key == "value" }, replace)
		}
	}
	return maskCredentials(spec, replace)
}

// dsn is a database's address without a scheme. Its host must have a port or a protocol, unlike that of npm:name@1.2.
var dsn = lazy.Regexp(`(?:^|[\s="'])[\w.-]*:([^\s/]\S*)@(?:(?:tcp|unix)\(|[\w.-]+:\d{1,5}(?:$|[/\s"']))`)

func maskDSN(text string, replace replacer) string {
	if !strings.Contains(text, "@") || !strings.Contains(text, ":") {
		return text
	}
	for _, at := range slices.Backward(dsn().FindAllStringSubmatchIndex(text, -1)) {
		if password := text[at[2]:at[3]]; !strings.Contains(password, "://") {
			text = text[:at[2]] + replaceOnce(password, replace) + text[at[3]:]
		}
	}
	return text
}

var quotedString = lazy.Regexp(`"(?:[^"\\\n]|\\.)*"|'[^'\n]*'`)

// MaskLists hides the secrets of the command lines that a JSON or TOML text holds as lists of strings, where a flag and its
// value are apart. Each line stays a line.
func MaskLists(text string) string {
	var out strings.Builder
	done, previous := 0, ""
	for _, at := range quotedString().FindAllStringIndex(text, -1) {
		start, end := at[0]+1, at[1]-1
		gap, word := text[done:start], text[start:end]
		out.WriteString(gap)
		inSameList := strings.Contains(gap, ",") && !strings.ContainsAny(gap, "]}")
		if inSameList && strings.HasPrefix(previous, "-") {
			out.WriteString(MaskCommand([]string{previous, word})[1])
		} else {
			out.WriteString(word)
		}
		done, previous = end, word
	}
	return out.String() + text[done:]
}
