package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// learnSecrets takes those of the flags, wherever they were set, and of the command after "--". A proxy adds its target's.
func (a *app) learnSecrets(cmd *cobra.Command) {
	a.secrets.AddCommand(afterDash(cmd))
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		for _, value := range valuesOf(f) {
			switch f.Name {
			case "bearer", "api-key", "control-token", "client-secret":
				a.secrets.Add(value)
			case "basic":
				_, password, _ := strings.Cut(value, ":")
				a.secrets.Add(password)
			case "header", "other-header":
				header, _ := parseHeaders(f.Name, []string{value}) // the command refuses a bad one
				a.secrets.AddHeaders(header)
			case "url":
				a.secrets.AddTarget(wire.Target{URL: value})
			case "server":
				a.secrets.AddCommand([]string{"sh", "-c", value})
			case "fault":
				a.secrets.AddFault(value)
			}
		}
	})
}

// warnIfMasked is for what the user may have copied from a report or a saved file, which has no secrets.
func (a *app) warnIfMasked(where string, texts ...string) {
	if slices.ContainsFunc(texts, secret.IsMasked) {
		a.log.Warn().Msgf("%s has REDACTED where a secret was; put the secret back, or this run may go differently", where)
	}
}

// valuesOf returns the value of each use of a flag.
func valuesOf(f *pflag.Flag) []string {
	if list, repeats := f.Value.(pflag.SliceValue); repeats {
		return list.GetSlice()
	}
	return []string{f.Value.String()}
}

// maskedProxy is a proxy as the control API shows it, without the run's secrets.
type maskedProxy struct {
	*proxy.Proxy
	secrets *secret.Set
}

func (p maskedProxy) Sessions() []sessions.Session {
	return secret.Masked(p.secrets, p.Proxy.Sessions())
}

func (p maskedProxy) Names() (methods, tools []string) {
	methods, tools = p.Proxy.Names()
	return secret.Masked(p.secrets, methods), secret.Masked(p.secrets, tools)
}

func (p maskedProxy) Faults() []mutate.Status {
	faults := p.Proxy.Faults()
	for i, f := range faults {
		faults[i].Spec = p.secrets.Mask(secret.MaskFault(f.Spec))
	}
	return faults
}

func (p maskedProxy) Held() []mutate.Held {
	held := p.Proxy.Held()
	for i, h := range held {
		held[i].Packet.Message = p.secrets.MaskMessage(h.Packet.Message)
	}
	return held
}

// Release delivers the real secrets where an edited message still has the placeholders that Held showed.
func (p maskedProxy) Release(id int, edited string, drop bool) error {
	held := p.Proxy.Held()
	if i := slices.IndexFunc(held, func(h mutate.Held) bool { return h.ID == id }); i >= 0 {
		edited = p.secrets.Restore(edited, held[i].Packet.Message)
	}
	return p.Proxy.Release(id, edited, drop)
}

func (p maskedProxy) Resend(ctx context.Context, session, method, params string) (proxy.Resent, error) {
	resent, err := p.Proxy.Resend(ctx, session, method, params)
	p.Sync() // the secrets of the client's latest request are learned when that is recorded
	if err != nil {
		return proxy.Resent{}, errors.New(p.secrets.Mask(err.Error()))
	}
	resent.Request = p.secrets.MaskMessage(wire.Parse(resent.Request)).Raw
	resent.Response = p.secrets.MaskMessage(wire.Parse(resent.Response)).Raw
	return resent, nil
}
