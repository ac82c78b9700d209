package fuzz

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/finding"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/quirk"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// point is something that a server does which harms no real client. A run gives advice on it once, and does not shrink it.
type point struct {
	id    string
	does  string       // completes "the server …"
	quirk *quirk.Quirk // instead of the other two
}

var (
	nullCursor   = &point{quirk: &quirk.NullCursor}
	quotedNumber = &point{quirk: &quirk.QuotedNumber}

	refusesAsInternal = &point{id: idInternalError, does: "refuses bad input with -32603, as SDKs do for any error that is thrown"}
	failsOnIllegal    = &point{id: idInternalError, does: "runs into an exception on an illegal message, which no real client sends"}
	logsTraceback     = &point{id: idInternalError, does: "refuses by leaving an exception to its framework, which logs a traceback"}
	hangsUp           = &point{id: idCrash, does: "ends the session on a broken envelope, which no real client sends"}
	ignoresIllegal    = &point{id: idHang, does: "leaves a request with illegal params unanswered, which no real client sends"}

	takesExtra     = &point{id: idAcceptedInvalid, does: "ignores a property that its schema forbids"}
	takesOtherType = &point{id: idAcceptedInvalid, does: "converts or ignores a value of the wrong type"}
	takesOtherCase = &point{id: idAcceptedInvalid, does: "takes a listed value in capitals, or an empty one for none"}
	takesDefault   = &point{id: idAcceptedInvalid, does: "uses its default for a property that its schema requires"}
)

// lenience returns the harmless way in which a tool took an invalid input, or nil if it should have refused.
func lenience(in input) *point {
	value := in.Path.Get(in.Value)
	was, _ := in.Was.(string)
	_, wasNumber := in.Was.(json.Number)
	switch {
	case in.Rule == "additionalProperties":
		return takesExtra
	case in.Rule == "type" && wasNumber && quirk.IsQuotedNumber("number", generate.Encode(value)):
		return quotedNumber
	case in.Rule == "type":
		return takesOtherType
	case in.Rule == "enum" && (value == "" || value == strings.ToUpper(was)):
		return takesOtherCase
	case in.Rule == "required" && hasDefault(in.subject.schema, in.Path):
		return takesDefault
	}
	return nil
}

func hasDefault(schema string, path generate.Path) bool {
	part := gjson.Parse(schema)
	for _, step := range path {
		if name, isProperty := step.(string); isProperty {
			part = part.Get("properties." + gjson.Escape(name))
		} else {
			part = part.Get("items")
		}
	}
	return part.Get("default").Exists()
}

// advice is a point, with where it was seen.
type advice struct {
	*point
	example  string
	place    wire.Place
	subjects []string
}

// adviceOn returns nil for a point that has not been seen.
func (f *Fuzzer) adviceOn(p *point) *advice {
	if i := slices.IndexFunc(f.advice, func(a *advice) bool { return a.point == p }); i >= 0 {
		return f.advice[i]
	}
	return nil
}

func (f *Fuzzer) noteAdvice(in input, v verdict) {
	a := f.adviceOn(v.advice)
	if a == nil {
		a = &advice{point: v.advice, example: f.clip(f.describeInput(in), 150), place: v.place}
		if v.said != "" {
			a.example += " gave " + v.said
		}
		f.advice = append(f.advice, a)
	}
	if !slices.Contains(a.subjects, in.subject.Name) {
		a.subjects = append(a.subjects, in.subject.Name)
	}
}

// reportAdvice is for the end of the run, when each point has all its tools and methods.
func (f *Fuzzer) reportAdvice() {
	for _, a := range f.advice {
		if a.quirk != nil {
			f.rig.Report(a.quirk.Advice(a.place))
			continue
		}
		message := fmt.Sprintf("the server %s: %s", a.does, a.example) + also(a.subjects[1:])
		f.rig.Report(finding.Make(wire.Finding{
			ID: a.id, Severity: wire.Advice, Session: a.place.Session, Seq: a.place.Seq, Message: message,
		}))
	}
}
