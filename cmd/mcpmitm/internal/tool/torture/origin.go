package torture

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/loopback"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// origin only provokes. The checks know when an origin was wrongly accepted.
func origin(t *probeRun) error {
	u, err := url.Parse(t.URL)
	switch {
	case t.URL == "" || err != nil:
		return errNotHTTP
	case !loopback.IsHost(u.Hostname()):
		return skipped("which origins a public server allows is its own policy; give a loopback --url")
	}
	t.saving.setRevision(t.newest)
	ask := func(s *session) *exchange {
		if has(s.revision, wire.Stateless) {
			return s.ping()
		}
		return s.initialize()
	}
	x := ask(&session{probeRun: t, revision: t.newest})
	if x.notStreamable() {
		ask = func(s *session) *exchange {
			x := s.listen("")
			x.drop()
			return x
		}
		x = ask(&session{probeRun: t, revision: t.newest})
	}
	if !x.ok() {
		return x.failure("with no Origin")
	}
	// The names are only ever header values, and lie under a domain that cannot exist.
	var accepted []string
	for _, foreign := range []string{
		"http://mcpmitm.invalid",
		"http://localhost.mcpmitm.invalid",
		"http://127.0.0.1.mcpmitm.invalid",
		strings.TrimSuffix("http://localhost-mcpmitm.invalid:"+u.Port(), ":"),
		"null",
	} {
		x := ask(&session{probeRun: t, revision: t.newest, extra: http.Header{"Origin": {foreign}}})
		if x.ok() {
			accepted = append(accepted, foreign)
		}
	}
	// The refusals were for the origins only if the server still takes a request without one.
	x = ask(&session{probeRun: t, revision: t.newest})
	if !x.ok() {
		return x.failure("with no Origin")
	}
	if accepted != nil {
		t.note("accepted %s", strings.Join(accepted, ", "))
	}
	return nil
}
