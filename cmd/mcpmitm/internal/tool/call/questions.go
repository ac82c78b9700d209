package call

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const elicit = "elicitation/create"

// The answers to an elicitation that have no content.
const (
	accepted  = `{"action":"accept"}`
	declined  = `{"action":"decline"}`
	dismissed = `{"action":"cancel"}`
)

// serve responds to a request of a server of the older era. The user is asked meanwhile, so that reading goes on.
func (c *caller) serve(m *wire.Message) string {
	if m.Method != elicit {
		if m.Method != "ping" {
			c.Log.Warn().Msgf("the server asked for %s, which call does not offer", m.Method)
		}
		return driver.Answer(m)
	}
	select {
	case <-c.connected:
	default:
		return wire.BuildError(m.ID, wire.CodeInvalidRequest, "the handshake is not over", "")
	}
	id, params := m.ID, gjson.Parse(m.Params)
	opened := c.questions.open(id, func(ctx context.Context) {
		result := c.elicit(ctx, params)
		if errors.Is(context.Cause(ctx), errWithdrawn) {
			c.Log.Warn().Msg(errWithdrawn.Error())
			return
		}
		if related := wire.MetaRelatedTask.In(params.Raw); related.Exists() {
			result = set(result, wire.MetaRelatedTask.Path(), related.Raw)
		}
		c.client.Send(wire.BuildResult(id, result))
	})
	if !opened {
		return wire.BuildResult(id, dismissed)
	}
	return ""
}

var errWithdrawn = errors.New("the server withdrew its question")

// questions are a server's requests that the user has yet to answer. It is safe for concurrent use.
type questions struct {
	ctx       context.Context // ends with the call
	answering sync.WaitGroup

	mu      sync.Mutex
	cancels map[wire.ID]context.CancelCauseFunc
}

// open starts to answer a request, unless the call has ended.
func (q *questions) open(id wire.ID, answer func(context.Context)) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.ctx.Err() != nil {
		return false
	}
	ctx, cancel := context.WithCancelCause(q.ctx)
	q.cancels[id.Key()] = cancel
	q.answering.Go(func() { answer(ctx) })
	return true
}

func (q *questions) withdraw(id wire.ID) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if cancel := q.cancels[id.Key()]; cancel != nil {
		cancel(errWithdrawn)
	}
}

// wait returns once every answer has been sent. The call must have ended.
func (q *questions) wait() {
	q.mu.Lock()
	clear(q.cancels) // having had the lock, no open is under way
	q.mu.Unlock()
	q.answering.Wait()
}

// answerAll returns the inputResponses to the inputRequests that have not been answered, or "" if there are none.
func (c *caller) answerAll(ctx context.Context, requests gjson.Result, answered map[string]bool) (string, error) {
	var members []string
	for key, request := range requests.ForEach {
		if answered[key.Str] {
			continue
		}
		answered[key.Str] = true
		switch method := request.Get("method").Str; method {
		case elicit:
			members = append(members, wire.Quote(key.Str)+":"+c.elicit(ctx, request.Get("params")))
		case "roots/list":
			members = append(members, wire.Quote(key.Str)+`:{"roots":[]}`)
		default:
			return "", fmt.Errorf("the server needs an answer to %q, which call does not offer", method)
		}
	}
	if len(members) == 0 {
		return "", nil
	}
	return "{" + strings.Join(members, ",") + "}", cause(ctx)
}

// visitAll shows the pages that a server wants visited before it serves a request, and reports whether the user has done so.
func (c *caller) visitAll(ctx context.Context, elicitations []gjson.Result) bool {
	for _, params := range elicitations {
		if c.elicit(ctx, params) != accepted {
			return false
		}
	}
	return len(elicitations) > 0
}

// elicit returns the user's answer to a question.
func (c *caller) elicit(ctx context.Context, params gjson.Result) string {
	if c.User == nil {
		question := strings.TrimSpace(params.Get("message").String() + " " + params.Get("url").String())
		c.Log.Warn().Msgf("declined the server's question, since there is no terminal to ask at: %s", question)
		return declined
	}
	c.patience.stop()
	defer c.patience.start()
	c.asking.Lock()
	defer c.asking.Unlock()
	return c.User.elicit(ctx, params)
}
