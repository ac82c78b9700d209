package audit

import (
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
)

func TestAToolThatNeedsATaskIsLeftToTheCommandThatCanCallIt(t *testing.T) {
	c := &call{tool: driver.Tool{Name: "research", Raw: `{"execution":{"taskSupport":"required"}}`}}
	new(Basics).try(t.Context(), nil, c)
	if len(c.tried) > 0 || c.enable != "mcpmitm call research" {
		t.Errorf("%+v", c)
	}
}
