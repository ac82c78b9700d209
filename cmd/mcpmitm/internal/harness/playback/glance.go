package playback

import (
	"io"
	"os"
	"strings"

	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// tailSize is more than an end event takes.
const tailSize = 16 << 10

// Glance returns the worst account in a recording, and how many bytes it judged for that. A recording that ends with its
// account costs none. Of any other it judges at most limit bytes, and does not guess at the rest.
func Glance(path string, limit int64) (account wire.Account, judged int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return account, 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return account, 0, err
	}
	if recorded := recordedAccount(file, info.Size()); recorded != nil {
		return *recorded, 0, nil
	}
	tooLong := wire.Account{
		Outcome: wire.OutcomeUnknown, Message: "there is too much to judge at a glance", Hint: "mcpmitm check judges all of it",
	}
	if limit <= 0 {
		return tooLong, 0, nil
	}
	judged = min(limit, info.Size())
	in, err := record.NewReader(io.LimitReader(file, judged), path)
	if err != nil {
		return account, judged, err
	}
	r := New(in)
	if err := r.Each(func(*wire.Event) {}); err != nil {
		return account, judged, err
	}
	if judged == info.Size() {
		r.Finish()
		return r.Accounts()[0], judged, nil
	}
	// Only what a check has decided cannot be undone by the rest.
	if worst := r.Accounts()[0]; worst.Outcome == wire.OutcomeFailed && worst.Check != "" {
		return worst, judged, nil
	}
	return tooLong, judged, nil
}

// recordedAccount returns the account in a file's end event, or nil. One that findings follow may be out of date.
func recordedAccount(file *os.File, size int64) *wire.Account {
	tail := make([]byte, min(size, tailSize))
	if _, err := file.ReadAt(tail, size-int64(len(tail))); err != nil {
		return nil
	}
	text := strings.TrimSpace(string(tail))
	last, err := record.Decode(text[strings.LastIndexByte(text, '\n')+1:])
	if err != nil {
		return nil
	}
	return last.Account
}
