package control

import (
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestMetricsTakeNoLabelFromTraffic(t *testing.T) {
	m := NewMetrics()
	const request = `{"jsonrpc":"2.0","id":1,"method":"made/up"}`
	m.Observe(&wire.Event{Type: wire.EventMessage, From: wire.Client, Message: wire.Parse(request)})
	m.Observe(&wire.Event{Type: wire.EventFinding, Finding: &wire.Finding{ID: "stdio.noise", Severity: wire.Error, Side: wire.Server}})
	families, err := m.registry.Gather()
	var text strings.Builder
	for _, family := range families {
		_, _ = expfmt.MetricFamilyToText(&text, family) // a Builder does not fail
	}
	for _, want := range []string{
		`mcpmitm_messages_total{from="client",kind="request",method="other"} 1`, `mcpmitm_bytes_total{from="client"} 43`,
		`mcpmitm_findings_total{id="stdio.noise",severity="error",side="server"} 1`,
	} {
		if err != nil || !strings.Contains(text.String(), want) {
			t.Errorf("no %s (%v) in\n%s", want, err, &text)
		}
	}
}
