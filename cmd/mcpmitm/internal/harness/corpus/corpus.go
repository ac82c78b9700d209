// Package corpus saves what torture and fuzz find, one JSON file a finding. A file holds all that is needed to provoke the
// finding again, except credentials, which callers must keep out of it.
package corpus

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
	"unicode/utf8"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/atomicfile"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const format = "mcpmitm-case/1"

// Case is one saved finding.
type Case struct {
	Format    string         `json:"format"`  // Save sets it
	Command   string         `json:"command"` // torture or fuzz
	Time      time.Time      `json:"time,omitzero"`
	Finding   wire.Finding   `json:"finding"`
	Target    wire.Target    `json:"target"`
	Transport wire.Transport `json:"transport"`
	Revision  wire.Revision  `json:"revision,omitempty"`
	Seed      uint64         `json:"seed"`
	Probe     string         `json:"probe,omitempty"`
	Tool      string         `json:"tool,omitempty"`
	Calls     []Call         `json:"calls"`
}

// Call is the exact bytes of a message that was sent. It is saved as a string, or if it is not UTF-8 as {"base64": …}.
type Call string

type binaryCall struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements json.Marshaler.
func (c Call) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(c)) {
		return wire.AppendQuote(nil, string(c)), nil
	}
	return json.Marshal(binaryCall{[]byte(c)})
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Call) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, (*string)(c))
	}
	var binary binaryCall
	err := json.Unmarshal(data, &binary)
	if err != nil || binary.Base64 == nil {
		return errors.New(`each of "calls" is a string, or an object with "base64"`)
	}
	*c = Call(binary.Base64)
	return nil
}

// Path returns where Save puts the case. The same finding from the same input has the same path, so that running again
// does not fill the folder. The finding's Command plays no part, so it may name the path.
func (c *Case) Path(dir string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %d %q", c.Target, c.Revision, c.Probe, c.Tool, c.Seed, c.Calls))
	return filepath.Join(dir, fmt.Sprintf("%s-%x.json", c.Finding.ID, sum[:5]))
}

// Prepare makes the folder and checks that cases can be saved in it, so that a run can fail before it starts.
func Prepare(dir string) error {
	f, err := create(filepath.Join(dir, "case.json"))
	if err != nil {
		return err
	}
	f.Discard()
	return nil
}

// create begins a file, and makes its folder if need be.
func create(path string) (f *atomicfile.File, err error) {
	dir := filepath.Dir(path)
	err = os.MkdirAll(dir, 0o700)
	if err == nil {
		f, err = atomicfile.Create(path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot save findings in %s: %w; name another folder with --corpus", dir, err)
	}
	return f, nil
}

// Save writes the case, whole or not at all, and returns its path.
func Save(dir string, c Case) (string, error) {
	path := c.Path(dir)
	f, err := create(path)
	if err != nil {
		return "", err
	}
	defer f.Discard()
	c.Format = format
	encoder := json.NewEncoder(f)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(c)
	if err == nil {
		err = f.Commit()
	}
	if err != nil {
		return "", fmt.Errorf("saving a finding in %s: %w", dir, err)
	}
	return path, nil
}

// Load reads a saved case.
func Load(path string) (Case, error) {
	var c Case
	data, err := os.ReadFile(path)
	if err != nil {
		return c, fmt.Errorf("cannot read the saved finding: %w", err)
	}
	err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &c)
	misfit, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case wrongType && misfit.Field != "":
		err = fmt.Errorf("its %q has the wrong form", misfit.Field)
	case wrongType, err == nil && c.Format != format:
		err = fmt.Errorf("its format is not %q", format)
	}
	if err != nil {
		return Case{}, fmt.Errorf("%s is not a saved finding: %w; give a file that torture or fuzz wrote", path, err)
	}
	return c, nil
}
