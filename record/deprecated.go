package record

import (
	"bufio"
	"io"

	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/internal/textfile"
)

// Masker keeps credentials out of events.
//
// Deprecated: use Redact. Package proxy masks what it records by itself.
type Masker = secret.Masker

// NewMasker returns a Masker that also takes extraHeaders for credentials.
//
// Deprecated: use Redact. Package proxy masks what it records by itself.
func NewMasker(extraHeaders ...string) *Masker { return secret.NewMasker(extraHeaders...) }

// MaskCommand returns a command line with its secrets hidden.
//
// Deprecated: use NewWriter, which masks the command line in the header.
func MaskCommand(argv []string) []string { return secret.MaskCommand(argv) }

// MaskURL hides the user, password and secret parameters of a URL.
//
// Deprecated: use NewWriter, which masks the URL in the header.
func MaskURL(u string) string { return secret.MaskURL(u) }

// Text returns the UTF-8 text of a file that may be compressed with gzip, start with a byte order mark or be in UTF-16.
//
// Deprecated: use NewReader, which takes a recording in any of these forms.
func Text(in io.Reader) (*bufio.Reader, error) { return textfile.NewReader(in) }
