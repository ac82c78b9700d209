package secret

import (
	"slices"
	"strings"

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
			masked[i] = maskAssignments(maskCredentials(arg, replace), secretArgument, replace)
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
	h.Faults = mapStrings(h.Faults, maskSpec)
	return h
}

func maskTarget(t wire.Target, replace replacer) wire.Target {
	t.Command, t.URL = maskCommand(t.Command, replace), maskKnownTokens(maskURL(t.URL, replace), replace)
	return t
}

// maskSpec hides a credential that a fault puts in a header.
func maskSpec(spec string) string {
	for word := range strings.FieldsSeq(spec) {
		if name, found := strings.CutPrefix(word, "name="); found && secretName(name) {
			spec = maskAssignments(spec, func(key string) bool { return key == "value" }, hide)
		}
	}
	return maskCredentials(spec, hide)
}
