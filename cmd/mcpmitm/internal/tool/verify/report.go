package verify

import "github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"

// Complete adds a result to the report of the run that gave it, and makes that a report about the recording at path.
func (v *Verifier) Complete(r *report.Report, result *report.Verification, path string) {
	// A difference's seq is a place in the old recording, and a finding's in the new one.
	for i := range r.Findings {
		if len(r.Recordings) > 0 {
			r.Findings[i].Recording = r.Recordings[0]
		} else {
			r.Findings[i].Seq = 0
		}
	}
	r.Recordings = []string{path}
	r.Notes = append(v.Notes(), r.Notes...)
	r.Verification = result
}
