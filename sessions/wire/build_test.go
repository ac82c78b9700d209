package wire

import "testing"

func TestBuilders(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{BuildRequest(`"a"`, "ping", ""), `{"jsonrpc":"2.0","id":"a","method":"ping"}`},
		{BuildRequest("1", `a"b`, "{}"), `{"jsonrpc":"2.0","id":1,"method":"a\"b","params":{}}`},
		{BuildNotification("n", ""), `{"jsonrpc":"2.0","method":"n"}`},
		{BuildResult("1", "{}"), `{"jsonrpc":"2.0","id":1,"result":{}}`},
		{BuildError("null", CodeParseError, "no", ""), `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"no"}}`},
		{BuildError("1", CodeInvalidParams, "no", "[]"), `{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"no","data":[]}}`},
		{BuildCancellation("1", ""), `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`},
		{BuildCancellation("1", "late"), `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1,"reason":"late"}}`},
	} {
		if c.got != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
}

func TestAMetaKeyFindsItsOwnMember(t *testing.T) {
	params := `{"_meta":{` + MetaRelatedTask.Member(`"t"`) + `,"io":{"modelcontextprotocol/logLevel":"debug"}}}`
	if got := MetaRelatedTask.In(params).Str; got != "t" {
		t.Errorf("the related task is %q", got)
	}
	if MetaLogLevel.In(params).Exists() {
		t.Error("a dot in a key was read as a step of the path")
	}
}
