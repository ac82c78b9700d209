// Package toolpages puts a server's list of tools together from its pages. Its rule: a page belongs after the one whose cursor
// it was asked for with.
package toolpages

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Page is one answer to tools/list.
type Page struct {
	wire.Place
	Tools     []string // as JSON
	Continues bool     // it was asked for with a cursor
	HasNext   bool

	before *Page
}

// List keeps the latest list. The zero value is ready for use.
type List struct {
	byNextCursor map[string]*Page
	latest       *Page
}

// Add is given each result of tools/list, which it keeps, with the cursor of its request or "".
func (l *List) Add(cursor, result string, at wire.Place) {
	tools := gjson.Get(result, "tools")
	if !tools.IsArray() {
		return
	}
	next := gjson.Get(result, "nextCursor").Str
	l.latest = &Page{Place: at, before: l.byNextCursor[cursor], Continues: cursor != "", HasNext: next != ""}
	for _, tool := range tools.Array() {
		l.latest.Tools = append(l.latest.Tools, tool.Raw)
	}
	if l.byNextCursor == nil {
		l.byNextCursor = map[string]*Page{}
	}
	if next != "" {
		l.byNextCursor[next] = l.latest
	}
}

// Pages returns those of the latest list, in order.
func (l *List) Pages() []*Page {
	var pages []*Page
	for p := l.latest; p != nil; p = p.before {
		pages = append(pages, p)
	}
	slices.Reverse(pages)
	return pages
}

// Definition returns a tool of the latest list, or "".
func (l *List) Definition(name string) string {
	for _, p := range l.Pages() {
		for _, raw := range p.Tools {
			if gjson.Get(raw, "name").Str == name {
				return raw
			}
		}
	}
	return ""
}
