package sandbox

import (
	"errors"
	"os"
	"testing"
)

func TestAKernelThatCannotRestrictTCPIsRefused(t *testing.T) {
	for version, enough := range map[int]bool{-1: false, 0: false, 3: false, 4: true, 7: true} {
		if err := sufficient(version); (err == nil) != enough {
			t.Errorf("Landlock %d: %v", version, err)
		}
	}
}

func TestTheSharedScratchFolderMustBePrivate(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	dir, err := Scratch("")
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(os.Remove(dir), os.Symlink(t.TempDir(), dir)); err != nil {
		t.Fatal(err)
	}
	if _, err := Scratch(""); err == nil {
		t.Error("a link was taken for the folder")
	}
}
