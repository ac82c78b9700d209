package schema

import (
	"mime"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
)

// Where a standard has several readings, a format takes the widest.
var (
	base64      = &jsonschema.Format{Name: "base64", Fits: isBase64}
	mimeType    = &jsonschema.Format{Name: "a MIME type", Fits: isMIMEType}
	uri         = &jsonschema.Format{Name: "a URI", Fits: isURI}
	fileURI     = &jsonschema.Format{Name: "a file:// URI", Fits: isFileURI}
	timestamp   = &jsonschema.Format{Name: "an ISO 8601 timestamp", Fits: isTimestamp}
	metaKey     = &jsonschema.Format{Name: "of the form name or com.example/name", Fits: isMetaKey}
	extensionID = &jsonschema.Format{Name: "of the form com.example/name", Fits: isExtensionID}
	traceparent = &jsonschema.Format{Name: "a W3C traceparent", Fits: IsTraceparent}
)

// IsMetaFormat reports whether a format is one of the rules for _meta, which the ids of extensions follow too.
func IsMetaFormat(f *jsonschema.Format) bool {
	return f == metaKey || f == extensionID || f == traceparent
}

// alphabet is a set of bytes.
type alphabet [256]bool

func alphabetOf(characters string) *alphabet {
	var a alphabet
	for _, c := range []byte(characters) {
		a[c] = true
	}
	return &a
}

func (a *alphabet) spells(text string) bool {
	for i := range len(text) {
		if !a[text[i]] {
			return false
		}
	}
	return true
}

const (
	letters       = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	alphanumerics = letters + "0123456789"
)

var (
	letter       = alphabetOf(letters)
	alphanumeric = alphabetOf(alphanumerics)
	hex          = alphabetOf("0123456789abcdefABCDEF")
	lowerHex     = alphabetOf("0123456789abcdef")
	inBase64     = alphabetOf(alphanumerics + "+/\r\n")
	inScheme     = alphabetOf(alphanumerics + "+-.")
	inURI        = alphabetOf(alphanumerics + "-._~:/?#[]@!$&'()*+,;=")
	inLabel      = alphabetOf(alphanumerics + "-")
	inKeyName    = alphabetOf(alphanumerics + "-_./") // widely used keys have a second slash, which no MUST forbids
)

// isBase64 allows line breaks, and padding that is left out.
func isBase64(text string) bool {
	digits := strings.TrimRight(text, "=\r\n")
	count := len(digits) - strings.Count(digits, "\n") - strings.Count(digits, "\r")
	return inBase64.spells(digits) && count%4 != 1 && strings.Count(text[len(digits):], "=") <= 2
}

func isMIMEType(text string) bool {
	essence, _, _ := strings.Cut(text, ";")
	_, _, err := mime.ParseMediaType(essence)
	return err == nil && strings.Contains(essence, "/")
}

// isURI asks for a scheme, and for the characters of RFC 3986. It allows those beyond ASCII, as an IRI has them.
func isURI(text string) bool {
	scheme, rest, found := strings.Cut(text, ":")
	if !found || scheme == "" || !letter[scheme[0]] || !inScheme.spells(scheme) {
		return false
	}
	for i := range len(rest) {
		isEscape := rest[i] == '%' && i+2 < len(rest) && hex.spells(rest[i+1:i+3])
		if !inURI[rest[i]] && rest[i] < utf8.RuneSelf && !isEscape {
			return false
		}
	}
	return true
}

func isFileURI(text string) bool { return strings.HasPrefix(text, "file://") && isURI(text) }

// timestampPattern has the extended and the basic form. Seconds and the zone may be left out.
var timestampPattern = sync.OnceValue(func() *regexp.Regexp {
	const (
		date  = `\d{4}-?(0[1-9]|1[0-2])-?(0[1-9]|[12]\d|3[01])`
		clock = `([01]\d|2[0-4]):?[0-5]\d(:?([0-5]\d|60))?([.,]\d+)?`
		zone  = `[Zz]|[+-]\d\d(:?\d\d)?`
	)
	return regexp.MustCompile(`^` + date + `[Tt ]` + clock + `(` + zone + `)?$`)
})

func isTimestamp(text string) bool { return timestampPattern().MatchString(text) }

func isMetaKey(key string) bool {
	if strings.Contains(key, "/") {
		return isExtensionID(key)
	}
	return isKeyName(key)
}

func isExtensionID(key string) bool {
	prefix, name, found := strings.Cut(key, "/")
	for label := range strings.SplitSeq(prefix, ".") {
		if label == "" || !letter[label[0]] || !alphanumeric[label[len(label)-1]] || !inLabel.spells(label) {
			return false
		}
	}
	return found && isKeyName(name)
}

func isKeyName(name string) bool {
	return name == "" || alphanumeric[name[0]] && alphanumeric[name[len(name)-1]] && inKeyName.spells(name)
}

// IsTraceparent reads VERSION-TRACE-PARENT-FLAGS. A version after 00 may have more fields.
func IsTraceparent(text string) bool {
	version, rest, _ := strings.Cut(text, "-")
	trace, rest, _ := strings.Cut(rest, "-")
	parent, rest, _ := strings.Cut(rest, "-")
	flags, _, hasMore := strings.Cut(rest, "-")
	isHex := func(field string, length int) bool { return len(field) == length && lowerHex.spells(field) }
	isID := func(field string, length int) bool { return isHex(field, length) && strings.Trim(field, "0") != "" }
	return isHex(version, 2) && version != "ff" && isID(trace, 32) && isID(parent, 16) && isHex(flags, 2) &&
		(version != "00" || !hasMore)
}
