package driver

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

var denyingStatuses = []int{
	http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden, http.StatusProxyAuthRequired,
	http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, // to a page for signing in
}

// denyingWords are those of a server that checks credentials itself, or whose tool passes on what an API said of its own.
var denyingWords = sync.OnceValue(func() *regexp.Regexp {
	const credential = `(?:token|credentials?|api.key|session|signature)`
	return regexp.MustCompile(`(?i)unauthori[sz]ed|unauthenticated|not authenticated|authentication (?:failed|required)|` +
		credential + `.{0,40}(?:expired|revoked)|(?:expired|revoked|invalid|bad).{0,15}` + credential + `|quota`)
})

// Denial returns how a request was turned away, if that seems to be for who sent it or when, and otherwise "". Only a request
// that worked before can show whether the caller is now locked out.
func (r Reply) Denial() string {
	switch status := r.Status(); {
	case errors.Is(r.Err, ErrBusy):
		return r.Err.Error()
	case r.Err != nil || r.OK():
	case slices.Contains(denyingStatuses, status):
		return fmt.Sprintf("the server answers %d", status)
	case denyingWords().MatchString(human.Clip(r.Text(), 1000)):
		return fmt.Sprintf("the server says %q", human.Clip(r.Text(), 200))
	}
	return ""
}
