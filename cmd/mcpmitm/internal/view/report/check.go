package report

import (
	"fmt"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/playback"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// maxFirings bounds the memory that the list of faults takes for a recording of any length.
const maxFirings = 100_000

// Check reports on a whole recording. It also says what could not be read or checked.
func Check(in *playback.Reader, path string) (*Report, error) {
	r := &Report{Command: "check", Target: display.Target(in.Header.Target), Recordings: []string{path}}
	var unobserved, unread, unlisted int64
	ended := in.Header.Version == "" // only mcpmitm itself is sure to write an end
	err := in.Each(func(e *wire.Event) {
		switch {
		case e.Type == wire.EventEnd:
			ended = true
		case e.Type == wire.EventGap:
			unobserved += max(e.Size, 1)
		case e.Type == wire.EventMessage && e.Message.Kind == wire.Unread:
			unread++
			fallthrough
		case e.Type == wire.EventMessage:
			r.Messages++
		}
		for _, f := range e.Firings() {
			f.Session = strings.Clone(f.Session)
			if len(r.Faults) < maxFirings {
				r.Faults = append(r.Faults, f)
			} else {
				unlisted++
			}
		}
	})
	if err != nil {
		return nil, err
	}
	in.Finish()
	r.Findings, r.Silenced = in.Findings(), in.Silenced()
	r.Advice, r.NotTested, r.Accounts = in.Advice(), in.NotTested(), in.Accounts()
	notTested := func(applies bool, what, enable, format string, args ...any) {
		if applies {
			r.AddNotTested(wire.NotTested{What: what, Why: fmt.Sprintf(format, args...), Enable: enable})
		}
	}
	notTested(in.Damage() != "", "damaged lines", "", "%s", in.Damage())
	notTested(in.CutShort() != "", "the end of the recording", "", "%s", in.CutShort())
	notTested(!ended && in.CutShort() == "", "the end of the recording", "",
		"%s has no end, as when its proxy is killed or still runs; how its sessions ended was not checked", path)
	notTested(r.Messages == 0, "messages", "", "%s holds no message, so there was nothing to check", path)
	notTested(unobserved > 0, "unobserved traffic", "",
		"%s has gaps: %s passed unobserved, and the checks that needed them were left out", path, human.Count(unobserved, "event"))
	notTested(unread > 0, "unread messages", "record again with a larger --max-message",
		"%s has %s too large or too deeply nested to be checked", path, human.Count(unread, "message"))
	if unlisted > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%s has %s more than the list of faults holds", path, human.Count(unlisted, "firing")))
	}
	return r, nil
}
