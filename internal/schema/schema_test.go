package schema

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestEveryMethodOfEveryRevisionHasShapes(t *testing.T) {
	for _, revision := range wire.Revisions() {
		for _, method := range wire.Methods {
			shapes := Of(revision, method.Name)
			if (shapes.Params != nil) != method.In(revision) {
				t.Errorf("%s in %s: params are %s", method.Name, revision, shapes.Params.JSONSchema())
			}
			if (shapes.Result != nil) != (method.In(revision) && !method.IsNotification()) {
				t.Errorf("%s in %s: the result is %s", method.Name, revision, shapes.Result.JSONSchema())
			}
		}
	}
}

func TestAnUnknownRevisionIsAssumedToAskWhatAllKnownOnesDo(t *testing.T) {
	if got := Of("", "tools/call"); got != (Method{}) {
		t.Errorf("Of knows %+v", got)
	}
	if got := Assumed("", "no/such"); got != (Method{}) {
		t.Errorf("Assumed knows %+v", got)
	}
	if Assumed(wire.Jun25, "tools/call") != Of(wire.Jun25, "tools/call") {
		t.Error("a known revision does not get its own shapes")
	}
	call := Assumed("", "tools/call")
	for raw, fits := range map[string]bool{
		`{"content":[{"type":"audio","data":"","mimeType":"a/b"}]}`: true,
		`{"content":[],"structuredContent":7}`:                      true,
		`{"content":[{"type":"video"}]}`:                            false,
		`{"content":[{"type":"text","text":42}]}`:                   false,
		`{"content":[],"isError":"no"}`:                             false,
		`{}`:                                                        false,
	} {
		if wrong := call.Result.Check(raw); (wrong == nil) != fits {
			t.Errorf("%s: %v", raw, wrong)
		}
	}
	if wrong := call.Params.Check(`{"name":"a"}`); wrong != nil {
		t.Errorf("a call without _meta: %v", wrong)
	}
}

func TestRendering(t *testing.T) {
	got := Of(wire.Jul26, "prompts/get").Params.Without("_meta", "requestState", "inputResponses").JSONSchema()
	want := `{"properties":{"arguments":{"additionalProperties":{"type":"string"},"type":"object"},"name":{"type":"string"}},` +
		`"required":["name"],"type":"object"}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if Of(wire.Jul26, "prompts/get").Params.Check(`{"name":"a"}`) == nil {
		t.Error("Without changed the shared shape")
	}
	content := gjson.Get(Of(wire.Nov24, "tools/call").Result.JSONSchema(), "properties.content.items")
	got = content.Get(`[required,properties.type.enum,anyOf.#]`).Raw
	if want := `[["type"],["text","image","resource"],3]`; got != want {
		t.Errorf("beside a choice stands %s, want %s", got, want)
	}
}
