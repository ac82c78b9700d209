package change

import (
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// List describes what a list method returns.
type List struct {
	Noun   string
	Member string // of the result
	Key    string // the member of an entry by which a client asks for it
}

var lists = map[string]List{
	"tools/list":               {"tool", "tools", "name"},
	"prompts/list":             {"prompt", "prompts", "name"},
	"resources/list":           {"resource", "resources", "uri"},
	"resources/templates/list": {"template", "resourceTemplates", "uriTemplate"},
}

// ListOf returns what a method lists, if it does.
func ListOf(method string) (List, bool) {
	list, ok := lists[method]
	return list, ok
}

func (l List) isIn(result string) bool { return gjson.Get(result, l.Member).IsArray() }

// Entries returns what one page lists.
func (l List) Entries(result string) []jsondiff.Member {
	if !l.isIn(result) {
		return nil
	}
	return jsondiff.Members(gjson.Get(result, l.Member).Raw)
}

// KeyOf returns the name or the URI of an entry.
func (l List) KeyOf(entry jsondiff.Member) string { return gjson.Get(entry.Value, l.Key).Str }

// NextCursor returns the cursor of the page after a response's, or "".
func NextCursor(page *wire.Message) string { return gjson.Get(page.Result, "nextCursor").Str }

// Listings returns the calls of each reading of a list, under the call for its first page.
func Listings(calls []*sessions.Call) map[*sessions.Call][]*sessions.Call {
	type cursor struct{ session, method, text string }
	listings := map[*sessions.Call][]*sessions.Call{}
	firstOf := map[cursor]*sessions.Call{}
	for _, call := range calls {
		if _, isList := lists[call.Method]; !isList || !HasFirmAnswer(call) || transcript.TurnedAway(call) {
			continue
		}
		at := cursor{call.Session, call.Method, call.Request.Message.Param("cursor").Str}
		first := call
		if at.text != "" {
			first = firstOf[at]
			delete(firstOf, at)
		}
		if first == nil {
			continue
		}
		listings[first] = append(listings[first], call)
		at.text = NextCursor(call.Response.Message)
		firstOf[at] = first
	}
	return listings
}

// Repage deals the entries of a new listing onto the pages of an old one, so that each old page can be compared with one
// response. If the new listing was not read to its end, the entries that it lacks count as unchanged; unseen is their number.
func (c *Comparer) Repage(old []*sessions.Call, now []*wire.Message) (pages []*wire.Message, unseen int) {
	list := lists[old[0].Method]
	if !list.isIn(old[0].Response.Message.Result) || !list.isIn(now[0].Result) {
		return now[:1], 0
	}
	last, lastOld := now[len(now)-1], old[len(old)-1].Response.Message
	var olds, news []jsondiff.Member
	var pageOf []int
	for i, call := range old {
		for _, entry := range list.Entries(call.Response.Message.Result) {
			olds, pageOf = append(olds, entry), append(pageOf, i)
		}
		if i < len(now) {
			c.issued.learn(call.Response.Message.Result, now[i].Result)
		}
	}
	var dealtTo []int // for each new entry, its page, or -1
	for i, page := range now {
		for _, entry := range list.Entries(page.Result) {
			news, dealtTo = append(news, entry), append(dealtTo, min(i, len(old)-1))
			if i >= len(old) && NextCursor(lastOld) != "" {
				dealtTo[len(dealtTo)-1] = -1 // the old server may have had it too
			}
		}
	}
	partners, _ := list.pair(olds, news)
	for i, j := range partners {
		switch {
		case j >= 0:
			dealtTo[j] = pageOf[i]
		case NextCursor(last) != "" || last.Result == "":
			news, dealtTo = append(news, olds[i]), append(dealtTo, pageOf[i])
			unseen++
		}
	}
	entries := make([][]string, len(old))
	for j, page := range dealtTo {
		if page >= 0 {
			entries[page] = append(entries[page], news[j].Value)
		}
	}
	for i, call := range old {
		result := transcript.Replace(now[0].Result, list.Member, "["+strings.Join(entries[i], ",")+"]")
		pages = append(pages, &wire.Message{Kind: wire.Response, Result: c.withCursorOf(call.Response.Message, result)})
		if !list.isIn(call.Response.Message.Result) {
			pages[i] = now[min(i, len(now)-1)]
		}
	}
	if last.Result == "" && (len(now) <= len(old) || NextCursor(lastOld) == "") {
		pages[min(len(now), len(old))-1] = last
	}
	return pages, unseen
}

// withCursorOf gives a result a cursor just if an old page has one, since where a list is cut into pages means nothing.
func (c *Comparer) withCursorOf(old *wire.Message, result string) string {
	cursor := gjson.Get(old.Result, "nextCursor")
	// Only a bad path makes sjson fail.
	if !cursor.Exists() {
		result, _ = sjson.Delete(result, "nextCursor")
		return result
	}
	if live, ok := c.issued[handle{"cursor", cursor.Str}]; ok {
		cursor.Raw = wire.Quote(live)
	}
	result, _ = sjson.SetRaw(result, "nextCursor", cursor.Raw)
	return result
}
