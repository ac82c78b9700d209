// Package wrap puts the proxy into the configuration files of MCP clients, and takes it out again. It only ever splices
// bytes, so all that it does not mean to change stays as it was, and a wrapped entry holds all that is needed to undo it.
package wrap

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
)

// config is a client's file that is being edited.
type config struct{ *clientconfig.File }

type (
	entry  = clientconfig.Entry
	member = clientconfig.Member
	value  = clientconfig.Value
	span   = clientconfig.Span
)

// edit replaces a span. Those of one change do not overlap.
type edit struct {
	clientconfig.Span
	Text string
}

func insert(at int, text string) edit { return edit{span{Start: at, End: at}, text} }

// apply returns the file with the edits made, having checked that it still reads.
func (c *config) apply(edits []edit) (*config, error) {
	text, err := c.splice(edits)
	if err != nil {
		return nil, err
	}
	file, err := clientconfig.Parse(c.Path, c.BOM+text)
	if err != nil {
		return nil, errors.Join(errBroken, err)
	}
	return &config{file}, nil
}

func (c *config) splice(edits []edit) (string, error) {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Or(a.Start-b.Start, a.End-b.End) })
	var b strings.Builder
	done := 0
	for _, e := range edits {
		if e.Start < done || e.End < e.Start {
			return "", errBroken
		}
		b.WriteString(c.Text[done:e.Start])
		b.WriteString(e.Text)
		done = e.End
	}
	b.WriteString(c.Text[done:])
	return b.String(), nil
}

var errBroken = errors.New("the edit would break the file, so nothing was changed; make it by hand")
