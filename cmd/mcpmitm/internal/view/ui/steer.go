package ui

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/control"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const maxHeldShown = 50

// held is a message that waits for the user.
type held struct {
	ID      int       `json:"id"`
	Title   string    `json:"title"`
	Preview string    `json:"preview"`
	Session string    `json:"session"`
	Since   time.Time `json:"since"`
	Caller  string    `json:"caller,omitempty"` // how it has left
}

// attach adds what a running proxy says about itself. One that does not list its faults, as when it is just ending,
// does not count as steered.
func (s *source) attach(ctx context.Context, p *control.Client) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	s.describe(p.Name, p.Command, p.Target, p.Started)
	s.Live = true
	faults, err := p.Faults(ctx)
	s.Steered = err == nil
	s.proxy, s.Faults, s.Held = p, faults, nil
	if len(s.Faults) == 0 {
		return
	}
	all, _ := p.Held(ctx)
	for _, h := range all {
		// The other faults let go by themselves.
		if mutate.EffectsOf(h.Fault).Has(mutate.WaitsForUser) && len(s.Held) < maxHeldShown {
			title := fmt.Sprintf("%s from the %s: %s", h.Kind, h.From, cmp.Or(h.Tool, h.Method))
			title = human.Clip(strings.TrimSuffix(title, ": "), 100)
			s.Held = append(s.Held, held{
				ID: h.ID, Title: human.Printable(title), Preview: human.Printable(human.Clip(text(h), 300)),
				Session: h.Session, Since: h.Since, Caller: h.Caller,
			})
		}
	}
}

func text(h control.Held) string { return cmp.Or(h.Text, h.Verbatim, string(h.Message)) }

func (v *Viewer) steering(act func(*control.Client, *http.Request) (any, error)) endpoint {
	return func(r *http.Request) (any, error) {
		s, err := v.library.find(r.Context(), r.PathValue("source"))
		if err != nil {
			return nil, err
		}
		if s.proxy == nil {
			return nil, fmt.Errorf("%s is no longer running, so nothing was changed", s.Name)
		}
		return act(s.proxy, r)
	}
}

// offer is a fault that the page lets the user add.
type offer struct {
	Name      string `json:"name"`
	Summary   string `json:"summary"`
	NeedsCall bool   `json:"needsCall"` // it cannot act on a notification
}

func catalogue(*http.Request) (any, error) {
	var faults []offer
	for _, f := range mutate.Catalogue() {
		faults = append(faults, offer{Name: f.Name, Summary: f.Summary, NeedsCall: !slices.Contains(f.On, wire.Notification)})
	}
	return faults, nil
}

func addFault(p *control.Client, r *http.Request) (any, error) {
	var body struct{ Spec string }
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return nil, err
	}
	return p.AddFault(r.Context(), body.Spec)
}

func removeFault(p *control.Client, r *http.Request) (any, error) {
	return p.RemoveFault(r.Context(), number(r.PathValue("id")))
}

// heldText returns the bytes of the held message that a request names.
func heldText(p *control.Client, r *http.Request) (string, error) {
	all, err := p.Held(r.Context())
	for _, h := range all {
		if h.ID == number(r.PathValue("id")) {
			return text(h), nil
		}
	}
	return "", cmp.Or(err, errors.New("that message is no longer held"))
}

// heldMessage answers with the message in a string, where a browser cannot round its numbers.
func heldMessage(p *control.Client, r *http.Request) (any, error) {
	sent, err := heldText(p, r)
	return map[string]string{"message": indent(sent)}, err
}

func findMistake(r *http.Request) (any, error) {
	var body struct{ Text string }
	err := json.NewDecoder(r.Body).Decode(&body)
	return control.FindMistake(body.Text), err
}

func release(p *control.Client, r *http.Request) (any, error) {
	var body struct {
		Edited string
		Drop   bool
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return nil, err
	}
	sent, err := heldText(p, r)
	if err != nil {
		return nil, err
	}
	edited := body.Edited
	if json.Valid([]byte(sent)) && json.Valid([]byte(edited)) {
		edited = spacedLike(sent, edited)
	}
	if edited == sent {
		edited = ""
	}
	return nil, p.Release(r.Context(), number(r.PathValue("id")), edited, body.Drop)
}
