package mutate

import (
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func TestMain(m *testing.M) {
	testkit.SeedProperties()
	m.Run()
}
