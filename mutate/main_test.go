package mutate

import (
	"flag"
	"testing"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // before parsing, so that the command line can choose another
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}
