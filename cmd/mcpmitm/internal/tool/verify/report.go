package verify

import (
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Complete adds a result to the report of the run that gave it, and makes that a report about the recordings that were repeated.
func (v *Verifier) Complete(r *report.Report, result *report.Verification) {
	// A difference's seq is a place in the old recording, and a finding's in the new one.
	for _, found := range [][]wire.Finding{r.Findings, r.Advice} {
		for i := range found {
			if len(r.Recordings) > 0 {
				found[i].Recording = r.Recordings[0]
			} else {
				found[i].Seq = 0
			}
		}
	}
	r.Recordings = v.recordings.Paths()
	result.Locate(v.recordings.Locate)
	for _, note := range v.Notes() {
		r.AddNotTested(wire.NotTested{What: "unrecorded requests", Why: note})
	}
	r.Verification = result
}
