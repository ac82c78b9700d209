package mutate

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestEveryFaultDeclaresItsEffects(t *testing.T) {
	for _, f := range Catalogue() {
		if !f.Effects.HasAny(Delays | Loses | Alters | Adds) {
			t.Errorf("%s does not say what becomes of a message; set its Effects", f.Name)
		}
		if EffectsOf(f.Name) != f.Effects {
			t.Errorf("%s has other effects by name", f.Name)
		}
	}
}

func TestAnUnknownFaultExcusesThePeer(t *testing.T) {
	e := EffectsOf("from-a-later-release")
	if e.Has(Legal) || e.OnlyLateOrLost() || !e.Has(EndsConnection|KillsServer|BlocksStream) {
		t.Errorf("its effects are %b", e)
	}
}

// plainSpecs returns a spec for each form of a fault, which fires once in a session. Required values are its example's.
func plainSpecs(t *testing.T, f Fault) []Spec {
	example, err := Parse(f.Example)
	if err != nil {
		t.Fatal(err)
	}
	plain := f.Name + " nth=1"
	for _, o := range f.Options {
		if o.Required {
			plain += " " + o.Name + "=" + quoteValue(example.Value(o.Name))
		}
	}
	var texts []string
	for _, form := range f.Forms {
		texts = append(texts, plain+" as="+form.Name)
	}
	if texts == nil {
		texts = []string{plain}
	}
	var specs []Spec
	for _, text := range texts {
		spec, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		specs = append(specs, spec)
	}
	return specs
}

func TestFaultsDoWhatTheyDeclare(t *testing.T) {
	for _, f := range Catalogue() {
		for _, spec := range plainSpecs(t, f) {
			alone, pair := newExperiment(t, spec), newExperiment(t, spec)
			seen := alone.oneCall()
			if alone.Faults()[0].Fired == 0 {
				seen = alone.inAnotherSession().oneCall() | NeedsSessions
			}
			seen |= pair.twoCalls(seen)
			if seen.Has(WaitsForUser) {
				seen |= Alters | Loses // see TestRelease
			}
			declared := spec.Effects() &^ Legal
			if seen != declared {
				t.Errorf("%s: undeclared effects %#b, and declared ones that it lacks %#b", spec, seen&^declared, declared&^seen)
			}
			if (spec.Second() != NoSecond) != seen.Has(NeedsPair) {
				t.Errorf("%s does not say truly whether it needs a second message", spec)
			}
			breaksRules := seen.HasAny(Loses|Adds|Stray|WrongID|EndsConnection) || alone.changedMeaning || pair.changedMeaning
			if spec.Effects().Has(Legal) && breaksRules {
				t.Errorf("%s is not legal", spec)
			}
		}
	}
}

// experiment plays both peers around one fault, and works out its effects from the actions alone.
type experiment struct {
	*bench
	seen           Effects
	changedMeaning bool
	arrivals       map[*Origin]int  // of each message that was sent
	open           map[wire.ID]bool // the requests that the client waits for
	running        []wire.ID        // the requests that the server has yet to answer, by the ids that it was given
}

func newExperiment(t *testing.T, spec Spec) *experiment {
	x := &experiment{bench: newBench(t, spec.String())}
	return x.inAnotherSession()
}

func (x *experiment) inAnotherSession() *experiment {
	x.link = x.newLink()
	x.link.Client, x.link.Server = wire.HTTP, wire.HTTP
	x.link.ID = "session"
	x.bearer = token("first")
	return &experiment{bench: x.bench, arrivals: map[*Origin]int{}, open: map[wire.ID]bool{}}
}

// oneCall makes a call, waits, gives up on it, and makes another.
func (x *experiment) oneCall() Effects {
	x.ask("1")
	x.note(x.wait(time.Second), false)
	x.answerOldest()
	x.note(x.wait(time.Hour), false)
	held := len(x.Held()) > 0
	if held {
		delete(x.open, "1")
		x.note(x.client(cancellation(1)), false)
	}
	switch {
	case len(x.Held()) > 0:
		return x.seen | Delays | WaitsForUser
	case x.open["1"] && !x.seen.HasAny(Alters):
		x.seen |= Loses
	}
	if len(deliveries(x.client(request(5)))) > 0 {
		return x.seen
	}
	x.bearer = token("second")
	anotherTokenHelps := len(deliveries(x.client(request(6)))) > 0
	switch {
	case anotherTokenHelps:
		return x.seen | RefusesToken
	case x.Expired(x.link):
		return x.seen | EndsSession
	}
	return x.seen | RefusesToken | Persists
}

// twoCalls has two calls in flight, and returns the effects that only show then.
func (x *experiment) twoCalls(alone Effects) Effects {
	x.ask("1")
	x.ask("2")
	x.answerOldest()
	held := x.Held()
	second := deliveries(x.answerOldest())
	next, _ := x.Next()
	if len(held) != 1 || held[0].Packet.Origin == nil || len(x.Held()) > 0 && next.Sub(x.clock) != orderingGap {
		return 0
	}
	effects := WaitsForTraffic | x.seen&(Alters|WrongID)
	if !alone.Has(Stray) {
		effects |= NeedsPair
	}
	if second[0].Origin != held[0].Packet.Origin {
		effects |= Reorders
	}
	if x.seen.Has(WrongID) && !x.seen.Has(Stray) {
		effects |= Undetectable
	}
	return effects
}

func (x *experiment) ask(id wire.ID) {
	x.open[id] = true
	x.note(x.client(request(id)), true)
}

// answerOldest has the server answer a request, with a result that every fault finds something in.
func (x *experiment) answerOldest() []Action {
	if len(x.running) == 0 {
		return nil
	}
	id := x.running[0]
	x.running = x.running[1:]
	result := fmt.Sprintf(`{"content":[{"type":"text","text":"%p"}],"tools":[{"inputSchema":{}}]}`, x.link)
	actions := x.server(wire.BuildResult(id, result))
	x.note(actions, true)
	return actions
}

// note takes in the actions of one step. They are prompt if that step was the sending of a message.
func (x *experiment) note(actions []Action, prompt bool) {
	for _, a := range actions {
		switch a.Verb {
		case Deliver:
			x.noteDelivery(a.Packet, prompt)
		case Answer:
			x.seen |= EndsConnection | Refuses
		case Close:
			x.seen |= EndsConnection
		case Kill:
			x.seen |= EndsConnection | EndsSession | KillsServer
		}
	}
}

func (x *experiment) noteDelivery(p Packet, prompt bool) {
	m := p.Message
	if p.Style.Partial || p.Origin != nil && m.Cancels() != "" {
		return
	}
	if p.Style.Rate > 0 {
		x.seen |= Delays | BlocksStream
		p.Style.Rate = 0
	}
	x.arrivals[p.Origin]++
	if p.Origin == nil || x.arrivals[p.Origin] > 1 {
		x.seen |= Adds
	} else {
		sent := p.Origin.Event.Message.Raw
		if !prompt {
			x.seen |= Delays
		}
		if m.Raw != sent || !reflect.DeepEqual(p.Style, Style{}) {
			x.seen |= Alters
		}
		x.changedMeaning = x.changedMeaning || !reflect.DeepEqual(payload(m.Raw), payload(sent))
	}
	switch {
	case m.Kind == wire.Request:
		x.running = append(x.running, m.ID)
	case m.Cancels() != "" && slices.Contains(x.running, m.Cancels()):
		x.seen |= Cancels
	case m.Kind == wire.Response:
		x.noteResponse(p)
	}
}

func (x *experiment) noteResponse(p Packet) {
	m := p.Message
	if m.Error != "" || strings.Contains(m.Result, `"isError":true`) {
		x.seen |= ReportsFailure
	}
	if p.Call == nil || m.ID != p.Call.ID {
		x.seen |= WrongID
	}
	if m.ID == "2" && !x.open["2"] {
		x.seen |= GuessesID
	}
	if !x.open[m.ID] && !x.open[m.ID.Retyped()] {
		x.seen |= Stray
	}
	delete(x.open, m.ID)
}

// payload decodes a message, less what a legal fault may change: its id and _meta.
func payload(raw string) map[string]any {
	var message map[string]any
	if err := json.Unmarshal([]byte(raw), &message); err != nil {
		return nil
	}
	delete(message, "id")
	if result, ok := message["result"].(map[string]any); ok {
		delete(result, "_meta")
	}
	return message
}

func TestEveryLegalFormHasARemedyOfItsOwn(t *testing.T) {
	general := Spec{fault: &Fault{}}.Rejection()
	for _, f := range Catalogue() {
		for _, spec := range plainSpecs(t, f) {
			if spec.Effects().HasAny(Legal|Reorders) && spec.Rejection() == general {
				t.Errorf("%s has none", spec)
			}
		}
	}
}
