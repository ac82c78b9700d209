package diff

import (
	"maps"
	"slices"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/change"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// catalogue is what one side listed by one method, over all its pages and sessions.
type catalogue struct {
	first       *sessions.Call
	definitions map[string][]string // the versions of each entry, by the server's name for it
	times       map[string]int      // how many of the listings have each
	whole       int                 // how many listings were read to their end
}

func (g *gateway) catalogues(s *side) map[string]*catalogue {
	all := map[string]*catalogue{}
	for _, x := range s.exchanges[wire.Client] {
		pages := s.listings[x.Call]
		if pages == nil || !x.succeeded() {
			continue
		}
		if all[x.Method] == nil {
			all[x.Method] = &catalogue{first: x.Call, definitions: map[string][]string{}, times: map[string]int{}}
		}
		c := all[x.Method]
		list, _ := change.ListOf(x.Method)
		for _, page := range pages {
			for _, entry := range list.Entries(page.Response.Message.Result) {
				name := g.far.unprefixed(list.KeyOf(entry))
				c.times[name]++
				if !slices.Contains(c.definitions[name], entry.Value) {
					c.definitions[name] = append(c.definitions[name], entry.Value)
				}
			}
		}
		if last := pages[len(pages)-1].Response; !last.Failed && change.NextCursor(last.Message) == "" {
			c.whole++
		}
	}
	return all
}

// compareLists compares what the server listed with what the client was shown. A gateway may keep a list, cut it into other
// pages, and join it with those of other servers.
func (g *gateway) compareLists() {
	shown, listed := g.catalogues(g.near), g.catalogues(g.far)
	for _, method := range slices.Sorted(maps.Keys(shown)) {
		near, far := shown[method], listed[method]
		if far == nil {
			g.leaveOut(near.first.Request.Message, g.far.path+" has no such list", "")
			continue
		}
		list, _ := change.ListOf(method)
		var changes []change.Change
		for _, name := range slices.Sorted(maps.Keys(far.definitions)) {
			found := g.compareEntries(list, name, near, far)
			for i := range found {
				found[i].Name = name
			}
			changes = append(changes, found...)
		}
		if changes != nil || g.near.byCall[near.first].partner == nil {
			g.add(near.first.Request.Message, near.first.Response.Seq, changes...)
		}
	}
}

func (g *gateway) compareEntries(list change.List, name string, near, far *catalogue) []change.Change {
	versions, what := far.definitions[name], "the definition of "+list.Noun+" "+name
	if g.ignore.Covers(name) {
		return nil
	}
	// An entry that the server listed only at times may have been absent when the client asked.
	if near.times[name] == 0 && near.whole > 0 && far.times[name] >= far.whole && !g.hasGap {
		d := jsondiff.Difference{Path: "result." + list.Member, Old: versions[0]}
		return []change.Change{wrong(lost, d, what+" never reached the client")}
	}
	// Of several servers behind a gateway, each may have an entry of this name. One that is this server's is enough.
	var fewest []change.Change
	entry := &exchange{Call: near.first, name: name}
	for _, got := range near.definitions[name] {
		for _, sent := range versions {
			changes := g.compareParts(what, entry, "result", sent, got)
			if changes == nil {
				return nil
			}
			if fewest == nil || len(changes) < len(fewest) {
				fewest = changes
			}
		}
	}
	for i := range fewest {
		fewest[i].Path = jsondiff.Join("result."+list.Member, name) + fewest[i].Path[len("result"):]
	}
	return fewest
}
