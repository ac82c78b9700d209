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
	{name: wire.Nov25, parts: fromNov25},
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
	completionLimit        // at most 100 values

	fromMar25 = audioContent | toolAnnotations | progressMessage
	fromJun25 = fromMar25 | titles | itemMeta | modifiedTimes | resourceLinks | completionContext | elicitation
	fromNov25 = fromJun25 | icons | samplingTools | richForms
	fromJul26 = fromNov25 | extensions | openToolSchemas | completionLimit
)

type revision struct {
	name  wire.Revision
	parts part

	build   sync.Once
	methods map[string]Method
}

func (r *revision) method(name string) Method {
	r.build.Do(func() { r.methods = newTypes(r.name, r.parts).methods() })
	return r.methods[name]
}

// Method is the shapes of a method's messages. They are shared, and must not be changed.
type Method struct {
	Params *jsonschema.Shape
	Result *jsonschema.Shape // of a complete result, without resultType and the caching hints; nil for a notification

	// Extension says that the revision leaves the method to an extension, which has versions of its own. Its shapes are
	// then good for making a message, but not for judging one.
	Extension bool
}

// Of returns the shapes of a method in a revision. They are nil if either is unknown, or the revision lacks the method.
func Of(revision wire.Revision, method string) Method {
	for _, r := range slices.Backward(revisions) {
		if r.name == revision {
			return r.method(method)
		}
	}
	return Method{}
}

// Assumed is like Of, but where that knows nothing, it returns what all revisions with the method ask for. Whatever
// breaks these shapes is wrong in each of them.
func Assumed(revision wire.Revision, method string) Method {
	if known := Of(revision, method); known.Params != nil {
		return known
	}
	var params, results []*shape
	for _, r := range revisions {
		if m := r.method(method); m.Params != nil {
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
