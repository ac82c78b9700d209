package model

import (
	"cmp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestMatch(t *testing.T) {
	type tools = []testTool
	long := testTool{"look_up_every_note_that_was_written_in_the_last_week_by_anyone", "Finds new notes.", "query"}
	dotted, dashed := testTool{"a.b", "With a dot.", ""}, testTool{"a-b", "With a dash.", ""}
	bare := func(name, arguments string) testTool { return testTool{name, "", arguments} }
	for _, c := range []struct {
		name            string
		listed, offered tools
		want            string // the server's name for each offered tool, or - for the agent's own
	}{
		{"no prefix", tools{search, save}, tools{shell, search, save}, "- search save"},
		{"Codex and Claude Code", tools{search}, tools{shell, search.named("mcp__notes__search")}, "- search"},
		{"Gemini CLI", tools{search}, tools{{"mcp_notes_search", "Finds notes. (notes MCP Server)", "query wait"}}, "search"},
		{"opencode and LangChain", tools{search, save}, renamed, "- search save"},
		{"camel case", tools{search.named("find_note")}, tools{search.named("notesFindNote")}, "find_note"},
		{"snake case", tools{search.named("findNote")}, tools{search.named("notes_find_note")}, "findNote"},
		{"lower case", tools{search.named("findNote")}, tools{search.named("findnote")}, "findNote"},
		{"beyond ASCII", tools{search.named("検索"), save.named("keep📝")}, tools{search.named("n___"), save.named("n_keep__")}, "検索 keep📝"},
		{"a leading _", tools{search.named("_search"), save}, tools{search.named("mcp__n___search"), save.named("mcp__n__save")}, "_search save"},
		{"only names", tools{search, save}, tools{bare("n_search", ""), bare("n_save", "")}, "search save"},
		{"a server without descriptions", tools{bare("a", "x")}, tools{shell, bare("n_a", "x")}, "- a"},
		{"one name ends another", tools{search, save.named("re_search")}, tools{save.named("n_re_search"), search.named("n_search")}, "re_search search"},
		{"equal once cleaned", tools{dotted, dashed}, tools{dashed.named("n_a_b_0123456789ab"), dotted.named("n_a_b")}, "a-b a.b"},
		{"cut in the middle", tools{long}, tools{long.named("mcp_notes_look_up_every_note_t...ten_in_the_last_week_by_anyone")}, long.name},
		{"cut, with a hash", tools{long}, tools{long.named("mcp__notes__look_up_every_note_that_was_written_in__0123456789ab")}, long.name},

		{"own tool of the same name", tools{search}, tools{{"search", "Searches the web.", "query"}, search.named("n_search")}, "- search"},
		{"own tool that is its twin", tools{shell}, tools{shell, shell.named("n_shell")}, "- shell"},
		{"more twins than offered", tools{shell, save, search}, tools{shell, save, search.named("n_search")}, "- - search"},
		{"own tool in its place", tools{search, save}, tools{{"search", "Searches the web.", "query"}, save}, "- save"},
		{"own undescribed tool in its place", tools{search, save}, tools{bare("search", "query"), save}, "- save"},
		{"own tool that ends alike", tools{shell}, tools{{"run_shell", "Runs anything at all.", "command"}}, "-"},
		{"own undescribed tool that ends alike", tools{shell}, tools{bare("run_shell", "command"), shell}, "- shell"},
		{"own tools, and the server's are lost", tools{shell, bare("read", "path")}, tools{{"read", "Reads.", "path"}, {"shell", "Sh.", "command"}}, "- -"},
		{"another server's tool", tools{search, save}, tools{{"web_search", "Searches the web.", "query"}, save.named("n_save")}, "- save"},
	} {
		listed := each(c.listed, func(t testTool) definition { return define(t.name, t.description, schemaOf(t)) })
		names, unclear := match(each(c.offered, offer), listed)
		if got := strings.Join(each(names, func(name string) string { return cmp.Or(name, "-") }), " "); got != c.want || unclear != nil {
			t.Errorf("%s: got %s, want %s; unclear: %q", c.name, got, c.want, unclear)
		}
	}
}

func TestAToolThatCouldBeEitherIsNotCalled(t *testing.T) {
	f := start(t, Script{Calls: []Call{{"a.b", "{}"}}}, search.named("a.b"), search.named("a-b"), save)
	f.agent(chat, search.named("a_b"), save).finish()
	f.wantEvents("notice, offer, end a.b")
}

func TestACallKeepsItsNamespace(t *testing.T) {
	f := start(t, Script{Calls: twoCalls}, search)
	own := responses.tools([]testTool{{"search", "Searches the web.", "query"}})
	namespace := object{"type": "namespace", "name": "mcp__notes", "tools": responses.tools([]testTool{search})}
	answer := f.post(responses.path, string(encode(object{"input": "go", "tools": append(own, namespace, object{"type": "web_search"})})))
	if got := answer.Get("output.#.[namespace,name]").Raw; got != `[["mcp__notes","search"]]` {
		t.Errorf("the model asked for %s", got)
	}
}

func schemaOf(t testTool) gjson.Result { return gjson.ParseBytes(encode(t.schema())) }

func offer(t testTool) offeredTool {
	return offeredTool{name: t.name, description: t.description, schema: schemaOf(t)}
}
