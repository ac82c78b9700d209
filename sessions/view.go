package sessions

import (
	"cmp"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// View is a session as one peer knows it: from what that peer sent and what it was delivered. Under faults the client's
// view and the server's differ. T is what the owner notes about each request.
//
// Deprecated: Only mcpmitm's own packages need this.
type View[T any] struct {
	Asked Ledger[T] // the requests that the peer sent
	Given Ledger[T] // the requests that it was delivered

	Offered wire.Revision // by the latest initialize request
	Agreed  wire.Revision // by the latest initialize result
	// Modern says that the server has shown that it follows the modern rules, and Mixed that it did so for more than a
	// probe. A legacy server may run a modern request unawares.
	Modern, Mixed bool
	// ModernRevision is the revision in which it last showed that. If it is empty, the newest is assumed.
	ModernRevision wire.Revision
}

// Revision returns the revision of a message that neither names one nor belongs to a request, or "" if the view cannot
// tell, as when one process serves both eras.
func (v *View[T]) Revision() wire.Revision {
	switch {
	case v.Offered == "" && v.Agreed == "" && v.Modern:
		return cmp.Or(v.ModernRevision, wire.LatestWith(wire.Stateless))
	case v.Mixed:
		return ""
	}
	return v.Agreed
}

// ServerRevision returns the revision to which the server is held for a request that was made in revision r.
func (v *View[T]) ServerRevision(r wire.Revision) wire.Revision {
	if !v.Modern && r.KnownToHave(wire.Stateless) {
		return ""
	}
	return r
}
