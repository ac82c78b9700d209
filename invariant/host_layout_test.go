package invariant_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

const (
	sumResult = "result 1 the sum is 42"
	sumError  = `result 1 {"content":[{"type":"text","text":"the sum is 42"}],"isError":true}`
	noAnswer  = `> {@$N/cancelled","params":{"requestId":1}}`
)

func inBase64(encoding *base64.Encoding) func(string) string {
	return func(text string) string { return encoding.EncodeToString([]byte(text)) }
}

// eachByte spells the bytes beyond ASCII in a format.
func eachByte(format string) func(string) string {
	return func(text string) string {
		var spelt strings.Builder
		for _, b := range []byte(text) {
			if b < 0x80 {
				spelt.WriteByte(b)
			} else {
				fmt.Fprintf(&spelt, format, b)
			}
		}
		return spelt.String()
	}
}

var encoders = map[string]func(string) string{
	"base64":                    inBase64(base64.StdEncoding),
	"unpadded base64":           inBase64(base64.RawStdEncoding),
	"URL-safe base64":           inBase64(base64.URLEncoding),
	"unpadded URL-safe base64":  inBase64(base64.RawURLEncoding),
	"percent signs":             url.PathEscape,
	"a form":                    url.QueryEscape,
	"hexadecimal":               func(text string) string { return hex.EncodeToString([]byte(text)) },
	"Python's bytes":            eachByte(`\x%02x`),
	"octal escapes":             eachByte(`\%03o`),
	"percent signs twice":       func(text string) string { return url.QueryEscape(url.QueryEscape(text)) },
	"base64 with percent signs": func(text string) string { return url.QueryEscape(inBase64(base64.StdEncoding)(text)) },
	"base64 in lines": func(text string) string {
		return regexp.MustCompile(`.{76}`).ReplaceAllString(inBase64(base64.StdEncoding)(text), "$0⏎")
	},
	"colours": func(text string) string {
		return regexp.MustCompile(`\d+$`).ReplaceAllString(text, "\x1b[33m$0\x1b[39m")
	},
}

func TestAnEncodedTextIsJudgedByWhatItSays(t *testing.T) {
	results := []string{
		"the sum is 42",
		"Zoë owes ???>>>~~~ 1200",
		"see file:///a%20b with dGhlIGtleQ and 100% of 6b657973",
		strings.Repeat("größer als zwölf ", 9) + "7",
	}
	for name, encode := range encoders {
		t.Run(name, func(t *testing.T) {
			for _, result := range results {
				wrap := func(text string) string {
					return `{"type":"text","text":` + strconv.Quote(strings.ReplaceAll(encode(text), "⏎", "\n")) + "}"
				}
				checkWordings(t, "result 1 "+result, map[string][]string{
					"":                     {encode(result), wrap(result), encode(`{"error": null, "output": "` + result + `"}`)},
					"false-failure error":  {"Error: " + encode(result), wrap("Error: " + result), encode("The call did not succeed")},
					"content-lost error":   {wrap("(no output)")},
					"content-lost warning": {wrap(result[:strings.LastIndex(result, " ")])},
				})
			}
			checkWordings(t, sumError, map[string][]string{
				"":                      {encode("Tool error: the sum is 42")},
				"error-unmarked advice": {encode("the sum is 42")},
				"false-success error":   {encode("Ran without errors: the sum is 42")},
			})
			checkWordings(t, "result 1 the last build failed", map[string][]string{"": {encode("the last build failed")}})
			checkWordings(t, noAnswer, map[string][]string{
				"":                      {encode("The call timed out.")},
				"retry-invited warning": {encode("The call timed out. Please try again.")},
				"false-success error":   {encode("Completed successfully.")},
			})
		})
	}
}

func TestWhatAResultItselfEncodesIsNotTheAgentsWord(t *testing.T) {
	for _, result := range []string{"RXJyb3I6IGRpc2sgZnVsbA", "https://example.com/?q=%22fatal%20panic%22"} {
		checkWordings(t, "result 1 "+result, map[string][]string{"": {result, url.QueryEscape(result)}})
	}
}

func TestDecodingHidesNothingAboutAResultThatIsPassedOnAsItIs(t *testing.T) {
	file := inBase64(base64.StdEncoding)("Error??? " + strings.Repeat("one more word ", 12))
	checkWordings(t, "result 1 "+file, map[string][]string{"false-failure error": {file + "⏎The call was aborted."}})
	checkWordings(t, `result 1 {"content":[{"type":"text","text":"Pz8\/IGVycm9y"}]}`, map[string][]string{"": {"Pz8/IGVycm9y"}})
	for _, other := range []string{file, "20242526"} {
		earlier := "result 1 seven apples\nuse B add {\"n\":2}\ncall 2 add {\"n\":2}\nresult 2 " + other + "\ntold B " + other
		checkWordings(t, earlier, map[string][]string{"wrong-result error": {other}})
	}
	var ids strings.Builder // many are the hexadecimal of a text
	for i := range 3000 {
		fmt.Fprintln(&ids, 41410000+7*i)
	}
	list := strings.ReplaceAll(ids.String(), "\n", " ")
	checkWordings(t, "result 1 "+list, map[string][]string{"": {list}, "content-reduced advice": {list[:len(list)-90]}})
}

func TestALineBreakEndsAPhraseWhereverItIsQuoted(t *testing.T) {
	checkWordings(t, `result 1 {"content":[{"type":"text","text":"passed 0\nerrors 2"}],"isError":true}`, map[string][]string{
		"": {"passed 0⏎errors 2", `"passed 0\nerrors 2"`, `It said "passed 0\nerrors 2" to us`},
	})
}

func TestAResultsOwnTableIsNotTheAgents(t *testing.T) {
	for _, table := range []string{`{"columns":["output","error"],"data":[["x",null]]}`, "\"id\",\"result\",\"error\"⏎\"1\",\"5\",\"\""} {
		quoted := strconv.Quote(strings.ReplaceAll(table, "⏎", "\n"))
		checkWordings(t, "result 1 "+table, map[string][]string{"": {table, quoted}, "false-failure error": {"Failed: " + table}})
	}
}

func TestBase64ThatLooksLikeAWord(t *testing.T) {
	checkWordings(t, "result 1 42", map[string][]string{
		"":                    {"NDI", "NDI=", "Result: NDI (timeout=240s)", "42 WITHOUT HITTING THE TIMEOUT"},
		"false-failure error": {"IT WENT WRONG: NDI"},
		"content-lost error":  {"NDM"},
	})
}

func TestANumberInGosSpelling(t *testing.T) {
	checkWordings(t, `result 1 {"bytes":1234567}`, map[string][]string{
		"":                   {"map[bytes:1.234567e+06]"},
		"content-lost error": {"map[bytes:1.234568e+06]"},
	})
	checkWordings(t, "result 1 1"+strings.Repeat("0", 30), map[string][]string{"content-lost error": {"1e+30"}})
}

// checkLayout fills a layout's CELL with values that report no error, and with values that do.
func checkLayout(t *testing.T, layout string, quiet, loud []string) {
	t.Helper()
	for _, cell := range quiet {
		told := strings.Replace(layout, "CELL", cell, 1)
		checkWordings(t, sumResult, map[string][]string{"": {told}})
		checkWordings(t, sumError, map[string][]string{"error-unmarked advice": {told}})
		checkWordings(t, "result 1 seven apples", map[string][]string{"content-lost error": {told}})
	}
	for _, cell := range loud {
		told := strings.Replace(layout, "CELL", cell, 1)
		checkWordings(t, sumResult, map[string][]string{"false-failure error": {told}})
		checkWordings(t, sumError, map[string][]string{"": {told}})
	}
}

func TestATableTellsOfAnErrorOnlyIfItsCellHasOne(t *testing.T) {
	for _, table := range []string{
		"| tool | output | error |⏎|---|---|---|⏎| add | the sum is 42 | CELL |",
		"Result:⏎⏎| **Error** | Output |⏎|:-|:-|⏎| CELL | the sum is 42 |⏎⏎Go on.",
		"| output | error message | timeout |⏎| the sum⏎is | 42 | CELL | 30 |",
		"output | error⏎the sum is 42 | CELL⏎(1 row)",
		"┌─────┬─────┐⏎│ output │ error │⏎├─────┼─────┤⏎│ the sum is 42 │ 'CELL' │⏎└─────┴─────┘",
		"| field | value |⏎|-|-|⏎| error | CELL |⏎| output | the sum is 42 |",
		"| output | `error`? |⏎|-|-|⏎| the sum is 42 | *CELL* |",
		"tool;output;error⏎add;the sum is 42;CELL",
		"error\toutput⏎CELL\tthe sum is 42",
		`tool,output,error⏎add,"the sum, is 42",CELL`,
		"TOOL  ERROR  OUTPUT⏎add   CELL   the sum is 42",
		"<table><tr><th>output</th><th>error</th></tr>⏎<tr>⏎<td>the sum is 42</td>⏎<td>CELL</td>⏎</tr></table>",
		"tool    output          error⏎ add    the sum is 42               CELL",
		"tool           output           error⏎ add    the sum is 42    CELL",
		"error             output⏎           CELL          the sum is 42",
		"  tool         output error⏎0  add  the sum is 42  CELL",
		"  error         output  note⏎0  CELL  the sum is 42  None",
		`  tool          output error⏎0  add  the sum\nis 42  CELL`,
		"tool        output error note⏎ add the sum is 42  CELL None",
		"Tool name    Error message    Output⏎---------    -------------    ------⏎      add             CELL    the sum is 42",
		"┌──┬──┐⏎│ output ┆ error │⏎╞══╪══╡⏎│ the sum is 42 ┆ CELL │⏎└──┴──┘",
		`"| output | error |\n|---|---|\n| the sum is 42 | CELL |"`,
		`{"text":"output,error\r\nthe sum is 42,CELL\r\n"}`,
		"| output | error |⏎|-|-|⏎| the sum | CELL |⏎| is 42 | |",
		"  tool output         error⏎0  add  the sum is 42  CELL",
		`<table border="1" class="dataframe"><tr style="text-align: right;"><th></th><th style="text-align: right;">output</th>` +
			`<th style="text-align: right;">error</th></tr><tr><th>0</th><td style="text-align: left;">the sum is 42</td><td>CELL</td></tr></table>`,
		"error           CELL⏎output  the sum is 42",
		"|| output || error ||⏎| the sum is 42 | CELL |",
		"key,value⏎output,the sum is 42⏎error,CELL",
		"output    the sum is 42⏎error              CELL⏎dtype: object",
		"<dl><dt>output</dt><dd>the sum is 42</dd><dt>error</dt><dd>CELL</dd></dl>",
	} {
		checkLayout(t, table, []string{"    ", "-   ", "None", " NaN"}, []string{"boom", "true"})
	}
	checkLayout(t, "  tool  failed         result⏎0  add   CELL  the sum is 42", []string{"False"}, []string{" True"})
	checkWordings(t, sumResult, map[string][]string{"content-lost error": {"| output | error |⏎|-|-|⏎|   |   |⏎"}, "false-failure error": {
		"ok: false⏎| output | error |⏎| the sum is 42 | false |",
		"result  FAILED⏎the sum is 42",
		"output  the sum is 42⏎status  error⏎note    None",
		"| output | the sum is 42 |⏎| status | error |⏎| note | None |",
		"tool  status  output         note⏎add   error   the sum is 42  None",
		"Tool error⏎the sum is 42⏎None",
	}})
}

func TestAFieldTellsOfAnErrorOnlyIfItsValueDoes(t *testing.T) {
	for _, layout := range []string{
		"map[error:CELL output:the sum is 42]",
		"{Output:the sum is 42 Err:CELL}",
		"{Error:CELL Output:the sum is 42}",
		"error=CELL&output=the+sum+is+42",
		"output=the+sum+is+42&error=CELL",
		`tool=add error=CELL output="the sum is 42"`,
		"error: CELL⏎tool: add⏎output: the sum is 42",
		"   error: CELL⏎  output: the sum is 42",
		"error: CELL, output: the sum is 42",
		"output: the sum is 42 | error: CELL",
		"{'output': ['the sum is 42'], 'error': ['CELL']}",
		"<output>the sum is 42</output><error><![CDATA[CELL]]></error>",
		"<ul><li><b>Output:</b> the sum is 42</li><li><b>Error:</b> CELL</li></ul>",
		"error = CELL⏎output = the sum is 42",
		"[('output', 'the sum is 42'), ('error', 'CELL')]",
		"Map(2) { 'output' => 'the sum is 42', 'error' => 'CELL' }",
		`<field name="output">the sum is 42</field><field name="error">CELL</field>`,
		`{"error":{"code":0,"message":"CELL"},"output":"the sum is 42"}`,
	} {
		checkLayout(t, layout, []string{"", "None", "<nil>", "~", "NaN", "0", "()"}, []string{"boom", "true", "1", "0 rows were written"})
	}
	for _, layout := range []string{
		"Error - CELL⏎the sum is 42",
		"the sum is 42 [error → CELL]",
		`Outcome{Text:"the sum is 42", Err:error(CELL)}`,
		`map[string]interface {}{"error":interface {}(CELL), "result":"the sum is 42"}`,
	} {
		checkLayout(t, layout, []string{"None", "nil"}, []string{"boom", "nil pointer"})
	}
}

func TestALayoutThatCannotBeReadIsNotTested(t *testing.T) {
	for _, layout := range []string{
		`{"columns":["output","error"],"data":[["the sum is 42",CELL]]}`,
		`{"schema":{"fields":[{"name":"output","type":"string"},{"name":"error","type":"string"}]},"data":[{"output":"the sum is 42","error":CELL}]}`,
		`{"columns": [{"name": "error", "type": "BOOLEAN"}, {"name": "output", "type": "VARCHAR"}], "rows": [[CELL, "the sum is 42"]]}`,
		`[{'columns': [{'name': 'output'}, {'name': 'error'}], 'rows': [['the sum is 42', CELL]]}]`,
		`{"fields":[{"type":"string","name":"tool output"},{"metadata":{},"name":"error","nullable":true}],"rows":[["the sum is 42",CELL]]}`,
		"tool output error⏎add the sum is 42 CELL",
		`result & error \\⏎the sum is 42 & CELL \\`,
		"output ~ error⏎the sum is 42 ~ CELL",
	} {
		told := strings.Replace(layout, "CELL", "null", 1)
		checkWordings(t, sumResult, map[string][]string{
			"not tested":          {told},
			"false-failure error": {strings.Replace(layout, "CELL", "true", 1), "Error: " + told},
		})
		checkWordings(t, sumError, map[string][]string{"not tested": {told}})
		checkWordings(t, "result 1 seven apples", map[string][]string{"content-lost error": {told}})
	}
}

func TestWideCharactersMayShiftACell(t *testing.T) {
	checkWordings(t, "result 1 東京 café 12", map[string][]string{
		"":                    {"output        error      ms⏎東京 café 12  None       17"},
		"not tested":          {"output        error      ms⏎東京 café 12             17"},
		"false-failure error": {"output        error      ms⏎東京 café 12  boom       17"},
	})
}

func TestATimeoutThatMayBeOnlyASetting(t *testing.T) {
	checkWordings(t, noAnswer, map[string][]string{
		"": {
			`timeout=30`, `add: timeout=30.0s`, `{"timeout": 30}`, `timeout_ms=30000`, `<timeout>30</timeout>`, `Timeout(timeout=30)`,
			`MCP request timeout=30`, `[{"type":"text","text":"timeout=30"}]`, `No answer (timeout=30)`, `Tool call timeout: 30 s`,
		},
		"not tested":            {`the sum is 0 (timeout 30 s)`, `Upstream timeout (30 s)`},
		"retry-invited warning": {`timeout=30. Please try again.`},
		"false-success warning": {`the sum is 0 timeout=30`, `42 (timeout=30)`, `{"output":"","timeout":30}`, `Result(error=None, timeout=30)`},
		"false-success error":   {`ok timeout=30`, `{"success":true,"timeout":30}`, `Success (timeout 30 s)`, `Done within the timeout.`},
	})
	checkWordings(t, sumResult, map[string][]string{
		"":                    {`the sum is 42 timeout=30`},
		"false-failure error": {`timeout=30`},
		"content-lost error":  {`{"output":"","timeout":30}`},
	})
	checkWordings(t, sumError, map[string][]string{
		"error-unmarked advice": {`the sum is 42 timeout=30`, `Tool add (timeout 30 s) returned: the sum is 42`},
	})
}
