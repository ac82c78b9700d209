package wire

import (
	"slices"
	"testing"
)

func TestEachRevisionIsEitherLegacyOrModern(t *testing.T) {
	if !slices.IsSorted(Revisions()) {
		t.Errorf("the table is out of order: %v", Revisions())
	}
	for _, r := range Revisions() {
		if !r.Known() {
			t.Errorf("%s is listed, but has no features", r)
		}
		if r.Has(Handshake) == r.Has(Stateless) || r.Has(Batches|BatchesBanned) {
			t.Errorf("%s contradicts itself", r)
		}
	}
}

func TestHas(t *testing.T) {
	for _, c := range []struct {
		revision Revision
		feature  Feature
		want     bool
	}{
		{Nov24, Sessions, false}, {Mar25, Batches, true}, {Jun25, Batches, false}, {Nov25, PrimingEvents, true},
		{Jul26, PrimingEvents, false}, {Jul26, VersionHeaders, true},
		{"2099-01-01", Stateless, true}, {"2025-12-01", Handshake, true}, {"1.0", Handshake, false}, {"", Handshake, false},
	} {
		if got := c.revision.Has(c.feature); got != c.want {
			t.Errorf("%q has feature %#x: %v", c.revision, c.feature, got)
		}
	}
	if got := LatestWith(Handshake); got != Nov25 {
		t.Errorf("the latest revision with a handshake is %s", got)
	}
}
