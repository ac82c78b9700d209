// Package schema is the one description of each message's shape, for the checks, for corrupt and for fuzz. A revision's
// shapes are built when they are first asked for. A test compares them with the official schemas.
package schema

import (
	"slices"
	"sync"

	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// revisions has an entry for each revision in wire's table, with the parts of the schema that its features do not imply.
var revisions = []*revision{
	{name: wire.Nov24},
	{name: wire.Mar25, parts: fromMar25},
	{name: wire.Jun25, parts: fromJun25},
	{name: wire.Nov25, parts: fromNov25 | elicitationIDs},
	{name: wire.Jul26, parts: fromJul26},
}

// part is a piece of the schema that only some revisions have.
type part uint32

const (
	audioContent      part = 1 << iota
	toolAnnotations        // hints such as readOnlyHint
	progressMessage        // text in a progress notification
	titles                 // a title beside each name
	itemMeta               // _meta on content and on what is listed
	modifiedTimes          // lastModified in annotations
	resourceLinks          // content that points to a resource
	completionContext      // the arguments that a completion already has
	elicitation            // the client's capability
	icons                  // also an implementation's description and website
	samplingTools          // also several pieces of content in one sampled message
	richForms              // defaults, titled choices and multiple choices in an elicitation
	extensions             // among the capabilities
	openToolSchemas        // a tool's schemas may use any keyword, and its output may be any JSON value
	completionLimit        // at most 100 values, which the older ones say only in words
	elicitationIDs         // a URL elicitation has an id

	fromMar25 = audioContent | toolAnnotations | progressMessage
	fromJun25 = fromMar25 | titles | itemMeta | modifiedTimes | resourceLinks | completionContext | elicitation
	fromNov25 = fromJun25 | icons | samplingTools | richForms
	fromJul26 = fromNov25 | extensions | openToolSchemas | completionLimit
)

type revision struct {
	name  wire.Revision
	parts part

	build    sync.Once
	methods  map[string]Method
	outcomes Outcomes
}

// built returns the revision with its shapes.
func (r *revision) built() *revision {
	r.build.Do(func() {
		t := newTypes(r.name, r.parts)
		r.methods, r.outcomes = t.methods(), t.outcomes()
	})
	return r
}

var unknownRevision revision

func lookup(name wire.Revision) *revision {
	for _, r := range slices.Backward(revisions) {
		if r.name == name {
			return r.built()
		}
	}
	return &unknownRevision
}

// Method is the shapes of a method's messages. They are shared, and must not be changed.
type Method struct {
	Params *jsonschema.Shape
	Result *jsonschema.Shape // of a complete result, without resultType and the caching hints; nil for a notification
}

// Outcomes is the shapes of what may answer a request in place of its method's result. Each is nil if the revision lacks it.
type Outcomes struct {
	Task          *jsonschema.Shape         // a result that creates a task
	InputRequired *jsonschema.Shape         // a result that asks for input
	Errors        map[int]*jsonschema.Shape // the errors that must have data, by code
}

// OutcomesOf returns the outcomes that a revision has.
func OutcomesOf(revision wire.Revision) Outcomes { return lookup(revision).outcomes }

// Of returns the shapes of a method in a revision. They are nil if either is unknown, or the revision lacks the method.
func Of(revision wire.Revision, method string) Method { return lookup(revision).methods[method] }

// Assumed is like Of, but where that knows nothing, it returns what all revisions with the method ask for. Whatever
// breaks these shapes is wrong in each of them.
func Assumed(revision wire.Revision, method string) Method {
	if known := Of(revision, method); known.Params != nil {
		return known
	}
	return common()[method]
}

var common = sync.OnceValue(func() map[string]Method {
	all := map[string]Method{}
	for _, method := range wire.Methods {
		all[method.Name] = commonTo(method.Name)
	}
	return all
})

func commonTo(method string) Method {
	var params, results []*shape
	for _, r := range revisions {
		if m := r.built().methods[method]; m.Params != nil {
			params = append(params, m.Params)
			results = append(results, m.Result)
		}
	}
	return Method{Params: jsonschema.Common(params...), Result: jsonschema.Common(results...)}
}

// Envelope returns the shape that requests, notifications and responses share in every revision.
func Envelope() *jsonschema.Shape {
	return object(fields{"jsonrpc": enum("2.0"), "params?": anyObject, "result?": anyObject})
}

// Error returns the shape of a response's error in every revision.
func Error() *jsonschema.Shape { return object(fields{"code": integer, "message": str}) }
