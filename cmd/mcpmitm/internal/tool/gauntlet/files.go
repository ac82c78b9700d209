package gauntlet

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// keptFor is how long the files of a gauntlet stay in the state directory.
const keptFor = 14 * 24 * time.Hour

// NewDir makes a folder for one gauntlet's files inside parent.
func NewDir(parent string, now time.Time) (string, error) {
	err := os.MkdirAll(parent, 0o700)
	stem := filepath.Join(parent, now.UTC().Format("20060102-150405"))
	dir := stem
	for n := 2; err == nil; n++ {
		err = os.Mkdir(dir, 0o700)
		if err == nil {
			return dir, nil
		}
		if os.IsExist(err) {
			dir, err = stem+"-"+strconv.Itoa(n), nil
		}
	}
	return "", fmt.Errorf("cannot keep recordings: %w; give --save a folder that you can write to", err)
}

// Prune removes the old folders that NewDir made in parent. One that cannot be removed is tried again next time.
func Prune(parent string, now time.Time) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		made, err := time.Parse("20060102-150405", entry.Name()[:min(len(entry.Name()), 15)])
		if err == nil && now.Sub(made) > keptFor {
			os.RemoveAll(filepath.Join(parent, entry.Name()))
		}
	}
}

func (g *Gauntlet) path(name string) string { return filepath.Join(g.Dir, name) }

// writeScenario saves a trial's faults, so that the gauntlet or a plain proxy can stage them again.
func (g *Gauntlet) writeScenario(r *result) error {
	text := fmt.Sprintf("seed: %d\nfaults:\n", g.Proxy.Seed)
	for _, f := range r.faults {
		text += "  - " + wire.Quote(g.Proxy.Secrets.Mask(f.spec)) + "\n"
	}
	return os.WriteFile(r.base+".yaml", []byte(text), 0o600)
}
