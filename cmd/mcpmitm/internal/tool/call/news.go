package call

import (
	"cmp"
	"strings"

	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/portability"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// logLevels are what the server is asked to log, for each level of our own.
var logLevels = map[zerolog.Level]string{
	zerolog.DebugLevel: "debug", zerolog.InfoLevel: "info", zerolog.WarnLevel: "warning", zerolog.ErrorLevel: "error",
}

// notice shows what the server says beside its answer.
func (c *caller) notice(m *wire.Message) {
	if m.Kind != wire.Notification {
		return
	}
	switch m.Method {
	case "notifications/progress":
		c.patience.renew()
		c.Log.Info().Msg(progressLine(gjson.Parse(m.Params)))
	case "notifications/message":
		level := m.Param("level").String()
		from := strings.TrimSpace(level + " " + m.Param("logger").String())
		c.Log.WithLevel(ownLevel(level)).Msgf("log %s: %s", from, m.Param("data").String())
	case "notifications/cancelled":
		c.questions.withdraw(m.Cancels())
	case "notifications/tools/list_changed":
		c.toolsChanged.Store(true)
	}
	if c.request.Method == "subscriptions/listen" {
		c.patience.renew()
		c.Log.Info().Msgf("%s %s", m.Method, m.Params)
	}
}

func progressLine(params gjson.Result) string {
	line := "progress " + cmp.Or(params.Get("progress").Raw, "?")
	if total := params.Get("total"); total.Exists() {
		line += "/" + total.Raw
	}
	if message := params.Get("message").String(); message != "" {
		line += ": " + message
	}
	return line
}

func ownLevel(level string) zerolog.Level {
	switch level {
	case "debug":
		return zerolog.DebugLevel
	case "warning":
		return zerolog.WarnLevel
	case "error", "critical", "alert", "emergency":
		return zerolog.ErrorLevel
	}
	return zerolog.InfoLevel
}

// ShowStderr returns a watcher of a run's events that logs the server's stderr. A server of the older era is started twice,
// and what it writes both times is shown once.
func ShowStderr(log zerolog.Logger) func(*wire.Event) {
	const mostKept = 1000
	firstSession, written := "", map[string]int{}
	return func(e *wire.Event) {
		firstSession = cmp.Or(firstSession, e.Session)
		switch {
		case e.Type != wire.EventStderr:
			return
		case e.Session == firstSession && len(written) < mostKept:
			written[e.Text]++
		case e.Session != firstSession && written[e.Text] > 0:
			written[e.Text]--
			return
		}
		log.Info().Msgf("stderr: %s", strings.TrimSuffix(e.Text, "\r"))
	}
}

// IsAdviceOnTools reports whether a finding says what hosts would make of the server's list or instructions. That is the same
// on every call, and would bury the result.
func IsAdviceOnTools(f wire.Finding) bool {
	return f.ID == "tool.unportable" && !portability.IsOfResult(f.Message)
}
