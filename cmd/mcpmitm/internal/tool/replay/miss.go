package replay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// failure is an error that replay makes up.
type failure struct {
	code int
	text string
	data []string // the members of its data, each as "key":value
}

func (f failure) response(id wire.ID) string {
	data := ""
	if f.data != nil {
		data = "{" + strings.Join(f.data, ",") + "}"
	}
	return wire.BuildError(cmp.Or(id, "null"), f.code, "mcpmitm replay: "+f.text, data)
}

// explain says how a request that was never recorded differs from the nearest one that was.
func (s *Server) explain(k key) failure {
	f := s.describeMiss(k)
	if s.options.MissHint != "" {
		f.text += ". Note that " + s.options.MissHint
	}
	return f
}

// place says where an entry was first recorded.
func (s *Server) place(e *entry) string {
	path, seq := s.recordings.Locate(e.cues[0].Seq)
	return human.Place(path, seq)
}

func (s *Server) describeMiss(k key) failure {
	x, secrets := s.index, s.options.Secrets
	e := x.nearest(k)
	if e == nil {
		methods := slices.Sorted(maps.Keys(x.byMethod))
		return failure{code: wire.CodeMethodNotFound, text: fmt.Sprintf("no %s request was recorded; the recording has %s",
			secrets.Clip(k.method, 100), human.Clip(cmp.Or(strings.Join(methods, ", "), "none at all"), 300))}
	}
	differences := e.differences(k)
	var words, items []string
	for i, d := range differences[:min(len(differences), 20)] {
		if i < 3 {
			recorded, got := jsondiff.Brief(secrets.Mask(d.Old)), jsondiff.Brief(secrets.Mask(d.New))
			words = append(words, fmt.Sprintf("%s (recorded %s, got %s)", d.Path, recorded, got))
		}
		items = append(items, fmt.Sprintf(`{"path":%s,"recorded":%s,"got":%s}`,
			wire.Quote(d.Path), cmp.Or(d.Old, "null"), cmp.Or(d.New, "null")))
	}
	if more := len(differences) - len(words); more > 0 {
		words = append(words, fmt.Sprintf("%d more", more))
	}
	_, seq := s.recordings.Locate(e.cues[0].Seq)
	return failure{
		code: wire.CodeInvalidParams,
		text: fmt.Sprintf("this %s was never recorded. The nearest is %s, %s, which differs at %s. "+
			"Record again, or use --ignore PATH for a value that may vary",
			k.method, s.place(e), secrets.Clip(e.params, 150), strings.Join(words, ", ")),
		data: []string{
			fmt.Sprintf(`"nearest":{"seq":%d,"method":%s,"params":%s}`, seq, wire.Quote(k.method), e.params),
			`"differences":[` + strings.Join(items, ",") + "]",
		},
	}
}

func (e *entry) differences(k key) []jsondiff.Difference {
	found := jsondiff.Diff(`{"params":`+e.params+`}`, `{"params":`+k.params+`}`, jsondiff.Options{})
	if e.revision != k.revision {
		raw := func(r wire.Revision) string {
			if r == "" {
				return ""
			}
			return wire.Quote(string(r))
		}
		found = append(found, jsondiff.Difference{Path: "params." + wire.MetaVersion.Path(), Old: raw(e.revision), New: raw(k.revision)})
	}
	return found
}

// nearest returns the request of the same method that is most like k: for the same tool or prompt if there is one, then
// with the fewest differences, then with the most text in common. Differences are counted only where that is quick.
func (x *index) nearest(k key) *entry {
	const countable = 1000
	candidates := x.byMethod[k.method]
	name := gjson.Get(k.params, "name").Raw
	var best *entry
	var bestRank []int
	for _, e := range candidates {
		rank := []int{0, 0, sharedEnds(e.params, k.params)}
		if gjson.Get(e.params, "name").Raw == name {
			rank[0] = 1
		}
		if len(candidates) <= countable {
			rank[1] = -len(e.differences(k))
		}
		if best == nil || slices.Compare(rank, bestRank) > 0 {
			best, bestRank = e, rank
		}
	}
	return best
}

// sharedEnds counts the bytes with which two texts both start or both end.
func sharedEnds(a, b string) int {
	most := min(len(a), len(b))
	start, end := 0, 0
	for start < most && a[start] == b[start] {
		start++
	}
	for start+end < most && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	return start + end
}
