package report

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/export"
)

// allRecordings returns the report's recordings, and those of its servers.
func (r *Report) allRecordings() []string {
	paths := slices.Clone(r.Recordings)
	for _, s := range r.Servers {
		if s.Recording != "" {
			paths = append(paths, s.Recording)
		}
	}
	return paths
}

// canWrite says why a format that reads the recordings again would find none.
func (f Format) canWrite(r *Report) error {
	if f.export == nil {
		return nil
	}
	if len(r.allRecordings()) == 0 {
		return fmt.Errorf("the format %s is made from a recording, and this report has none", f.Name)
	}
	for _, path := range r.allRecordings() {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return fmt.Errorf("the format %s reads each recording again, but %s is no file here; save it as one, and name that", f.Name, path)
		}
	}
	return nil
}

func (f Format) writeTraffic(w *bufio.Writer, r *Report) error {
	if err := f.canWrite(r); err != nil {
		return err
	}
	var recordings []export.Recording
	for _, path := range r.allRecordings() {
		recording := export.Recording{Path: path}
		for _, finding := range r.Findings {
			if r.recording(finding.Recording) == path {
				recording.Findings = append(recording.Findings, finding)
			}
		}
		recordings = append(recordings, recording)
	}
	return f.export(inertJSON{w}, cmp.Or(r.Version, "devel"), recordings)
}
