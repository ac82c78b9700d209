package record

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Location is the line that holds an event. Parts and gaps keep it from following from the event's Seq.
//
// Deprecated: Only mcpmitm's own packages need this.
type Location struct {
	Path string // of the part
	Line int
}

// Locate finds events by their Seq, and leaves out those that the recording does not have.
//
// Deprecated: Only mcpmitm's own packages need this.
func Locate(path string, seqs []int64) (map[int64]Location, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s cannot be read a second time", path)
	}
	r, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	wanted, found := map[int64]bool{}, map[int64]Location{}
	for _, seq := range seqs {
		wanted[seq] = true
	}
	for len(found) < len(wanted) {
		var e Event
		switch err := r.next(&e); {
		case errors.Is(err, io.EOF):
			return found, nil
		case errors.Is(err, ErrDamaged):
		case err != nil:
			return nil, err
		case wanted[e.Seq] && e.Type != wire.EventGap:
			found[e.Seq] = Location{r.name, r.lineNo}
		}
	}
	return found, nil
}
