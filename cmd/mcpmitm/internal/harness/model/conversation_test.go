package model

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const wholeScript = "offer, call search, result search, call save, result save, end"

func TestEachAPIPlaysTheScript(t *testing.T) {
	first, second := "notes_search"+twoCalls[0].Arguments, "notes_save"+twoCalls[1].Arguments
	for _, d := range dialects {
		for _, way := range []struct{ stream, atOnce bool }{{false, false}, {true, false}, {false, true}, {true, true}} {
			t.Run(fmt.Sprintf("%s %+v", d.api, way), func(t *testing.T) {
				f := start(t, Script{Calls: twoCalls, AtOnce: way.atOnce}, search, save)
				a := f.agent(d, renamed...)
				a.stream = way.stream
				wantTurns, wantEvents := []string{first, second}, wholeScript
				if way.atOnce {
					wantTurns, wantEvents = []string{first + " " + second}, "offer, call search, call save, result search, result save, end"
				}
				if got := a.finish(); !slices.Equal(got, wantTurns) {
					t.Fatalf("the turns are %q, want %q", got, wantTurns)
				}
				f.wantEvents(wantEvents)
				offer := f.noted(wire.EventModelOffer)[0].Model
				wantTool := wire.OfferedTool{Name: "notes_save", Tool: "save", Description: save.description, Schema: string(encode(save.schema()))}
				if offer.API != d.api || offer.Tools[0].Tool != "" || offer.Tools[2] != wantTool {
					t.Errorf("the offer is %+v", offer)
				}
				for i, result := range f.noted(wire.EventModelResult) {
					call := f.noted(wire.EventModelCall)[i].Model
					if result.Model.Call != call.Call || result.Model.Told != "from "+call.As || result.Model.Failed {
						t.Errorf("the result of %+v is %+v", call, result.Model)
					}
				}
				if problem := f.Outcome().Problem(); problem != "" {
					t.Error(problem)
				}
			})
		}
	}
}

func TestARetryGetsTheSameAnswer(t *testing.T) {
	t.Parallel()
	f := start(t, Script{Calls: twoCalls}, search, save)
	a := f.agent(chat, renamed...)
	for range 3 {
		calls, text := a.ask()
		again, textAgain := a.ask()
		if !slices.Equal(calls, again) || text != textAgain {
			t.Errorf("%v %q became %v %q", calls, text, again, textAgain)
		}
		a.tell(calls)
	}
	f.wantEvents(wholeScript)
}

func TestConversationsThatBeginAlikeStayApart(t *testing.T) {
	f := start(t, Script{Calls: twoCalls}, search, save)
	one, other := f.agent(chat, renamed...), f.agent(chat, renamed...)
	ofOne, _ := one.ask()
	f.see(wire.Client, object{"id": 2, "method": "tools/call", "params": object{"name": "search"}})
	ofOther, _ := other.ask()
	if ofOne[0].id == ofOther[0].id {
		t.Fatalf("both got %v", ofOne)
	}
	other.tell(ofOther)
	one.tell(ofOne)
	other.finish()
	one.finish()
	rest := ", result search, call save, result save, end"
	f.wantEvents("offer, call search, call search" + rest + rest)
}

func TestResultsWithoutIDsArePairedByName(t *testing.T) {
	f := start(t, Script{Calls: twoCalls, AtOnce: true}, search, save)
	a := f.agent(gemini, renamed...)
	calls, _ := a.ask()
	a.tell([]heardCall{{name: calls[1].name}, {name: calls[0].name}})
	a.finish()
	a.finish() // as a retry
	f.wantEvents("offer, call search, call save, result search, result save, end")
	if told := f.noted(wire.EventModelResult)[0].Model.Told; told != "from notes_search" {
		t.Errorf("the result of search is %q", told)
	}
}

func TestAnAgentMaySendOnlyItsLatestResult(t *testing.T) {
	f := start(t, Script{Calls: twoCalls}, search, save)
	a := f.agent(responses, renamed...)
	for range 3 {
		calls, _ := a.ask()
		a.messages = nil // as with previous_response_id
		a.tell(calls)
	}
	f.wantEvents(wholeScript)
}

func TestAThreadKeepsItsTools(t *testing.T) {
	f := start(t, Script{Calls: twoCalls}, search, save)
	request := object{"thread": object{"type": "create"}, "tools": anthropic.tools(renamed)}
	for range 3 {
		answer := f.post(anthropic.path, string(encode(request)))
		request = object{
			"thread":   object{"type": "continue", "previous_message_id": answer.Get("id").Str},
			"messages": []object{anthropic.results(heardCall{id: answer.Get("content.0.id").Str}, "done")},
		}
	}
	f.wantEvents(wholeScript)
}

func TestAuxiliaryRequestsLeaveTheScriptAlone(t *testing.T) {
	for _, d := range dialects {
		t.Run(d.api, func(t *testing.T) {
			f := start(t, Script{Calls: twoCalls}, search, save)
			a := f.agent(d, renamed...)
			for range 3 {
				aside := f.agent(d) // for a title or a summary, with the history but no tools
				aside.messages = a.messages
				if calls, text := aside.ask(); len(calls) > 0 || text == "" {
					t.Errorf("an auxiliary request got %v %q", calls, text)
				}
				calls, _ := a.ask()
				a.tell(calls)
			}
			f.Close()
			f.wantEvents(wholeScript)
		})
	}
}

func TestASideConversationWithOtherToolsIsNoProblem(t *testing.T) {
	f := start(t, Script{Calls: twoCalls}, search, save)
	if turns := f.agent(chat, shell).finish(); turns != nil {
		t.Errorf("the model asked for %q", turns)
	}
	f.agent(chat, renamed...).finish()
	if problem := f.Outcome().Problem(); problem != "" {
		t.Error(problem)
	}
}

func TestToolsThatNeverComeAreRecordedAtTheEnd(t *testing.T) {
	f := start(t, Script{Calls: twoCalls}, search, save)
	f.agent(chat).ask()
	f.Close()
	f.Close()
	f.wantEvents("offer, end search+save")

	f = start(t, Script{Calls: twoCalls}, search, save)
	a := f.agent(chat, renamed...)
	calls, _ := a.ask()
	a.tell(calls)
	a.offered = nil
	a.ask()
	f.Close()
	f.Close()
	f.wantEvents("offer, call search, result search, offer, end save")
}

func TestTheModelPassesOverAToolThatIsNotOnOffer(t *testing.T) {
	f := start(t, Script{Calls: twoCalls}, search, save)
	f.agent(chat, save, testTool{"search", "Searches the web.", "query"}).finish()
	f.wantEvents("offer, call save, result save, end search")
}

func TestALookalikeIsExplained(t *testing.T) {
	f := start(t, Script{Calls: twoCalls[:1]}, search)
	f.agent(chat, testTool{"web_search", "Searches the web.", "query"}).finish()
	f.wantEvents("offer, notice, end search")
	if text := f.noted(wire.EventNotice)[0].Text; !strings.Contains(text, `takes "web_search" for the client's own`) {
		t.Error(text)
	}
}

func TestThePracticeServerNeedsNoScript(t *testing.T) {
	echo, inc := testTool{"echo", "Echoes.", "text"}, testTool{"counter_inc", "Counts.", ""}
	shapes := []testTool{echo, {"shape_one", "One.", ""}, {"shape_two", "Two.", ""}}
	for want, tools := range map[string][]testTool{
		`echo{"text":"the first call"} counter_inc{} echo{"text":"the last call"}`: {inc, echo},
		`shape_one{} shape_two{}`: shapes,
	} {
		f := start(t, Script{}, tools...)
		f.see(wire.Server, object{"id": 0, "result": object{"serverInfo": object{"name": practiceServerName}}})
		if got := strings.Join(f.agent(chat, tools...).finish(), " "); got != want {
			t.Errorf("the model asked for %s, want %s", got, want)
		}
	}
}

func TestWhyAScriptWasNotPlayed(t *testing.T) {
	for _, c := range []struct {
		want            string
		calls           []Call
		listed, offered []testTool
	}{
		{"never asked the scripted model", twoCalls, []testTool{search}, nil},
		{"the server listed no tools", twoCalls, nil, []testTool{search}},
		{"has no script for this server", nil, []testTool{search}, []testTool{search}},
		{`"serch", which the server did not list; did you mean "search"`, []Call{{"serch", "{}"}}, []testTool{search}, []testTool{search}},
		{"did not offer these tools of the script to the model: save", twoCalls, []testTool{search, save}, []testTool{search}},
	} {
		f := start(t, Script{Calls: c.calls}, c.listed...)
		if c.offered != nil {
			f.agent(chat, c.offered...).finish()
		}
		if got := f.Outcome().Problem(); !strings.Contains(got, c.want) {
			t.Errorf("the problem is %q, want %q", got, c.want)
		}
	}
}

func TestAResultThatNoServerGaveIsNoCall(t *testing.T) {
	f := start(t, Script{Calls: twoCalls}, search, save)
	f.agent(chat, search, save).finish()
	if o := f.Outcome(); o.Asked != 2 || o.AnySent {
		t.Errorf("with made-up results: %+v", o)
	}
	f.see(wire.Client, object{"id": 2, "method": "tools/call", "params": object{"name": "save"}})
	if o := f.Outcome(); !o.AnySent {
		t.Errorf("after a call: %+v", o)
	}
}
