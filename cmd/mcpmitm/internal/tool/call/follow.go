package call

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/pause"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// maxRounds ends a call whose server asks for input for ever.
const maxRounds = 50

// follow sends the request as often as the server needs, and returns its final answer.
func (c *caller) follow(ctx context.Context, params string) (Answer, error) {
	first := c.askForNews(ctx, params)
	params = first
	for round := range maxRounds {
		answer, err := c.ask(ctx, c.request.Method, params)
		if err != nil {
			return answer, err
		}
		result := gjson.Parse(answer.Result)
		switch {
		case c.request.Method == "initialize" && !answer.Failed():
			c.client.Send(driver.Initialized)
			return answer, nil
		case result.Get("resultType").Str == "input_required":
			params, err = c.nextRound(ctx, first, result, round)
		case result.Get("resultType").Str == "task":
			return c.followTask(ctx, result)
		case result.Get("task.taskId").Exists() && gjson.Get(params, "task").Exists():
			return c.followTask(ctx, result.Get("task"))
		case gjson.Get(answer.Error, "code").Int() == wire.CodeURLElicitation:
			if visited := c.visitAll(ctx, gjson.Get(answer.Error, "data.elicitations").Array()); !visited {
				return answer, cause(ctx)
			}
		default:
			return answer, nil
		}
		if err != nil {
			return Answer{}, err
		}
	}
	return Answer{}, fmt.Errorf("the server still asked for input after %d rounds", maxRounds)
}

// askForNews has the server send progress and logs. It returns the params with what that needs.
func (c *caller) askForNews(ctx context.Context, params string) string {
	if !slices.Contains([]string{toolsCall, "prompts/get", "resources/read"}, c.request.Method) || params[0] != '{' {
		return params
	}
	level := logLevels[c.Log.GetLevel()]
	switch {
	case level == "" || !c.client.Offers("logging"):
	case !c.client.Revision.Has(wire.Stateless):
		ctx, cancel := context.WithTimeout(ctx, min(sideTimeout, c.Timeout/2))
		defer cancel()
		c.client.Call(ctx, "logging/setLevel", set("", "level", wire.Quote(level))) // if it fails, there are only no logs
		c.patience.renew()
	case !wire.MetaLogLevel.In(params).Exists():
		params = set(params, wire.MetaLogLevel.Path(), wire.Quote(level))
	}
	if wire.MetaProgressToken.In(params).Exists() {
		return params
	}
	return driver.WithToken(params, progressToken)
}

var errInterrupted = errors.New("it was interrupted, and the server was told to cancel it")

// cause returns why the call has been given up, or nil.
func cause(ctx context.Context) error {
	err := context.Cause(ctx)
	if err == nil || errors.Is(err, driver.ErrTimeout) {
		return err
	}
	return errInterrupted
}

// ask makes one request, and cancels it if the call is given up meanwhile.
func (c *caller) ask(ctx context.Context, method, params string) (Answer, error) {
	if ctx.Err() != nil {
		return Answer{}, cause(ctx)
	}
	pending, _ := c.client.Start(method, params)
	reply := pending.WaitUntil(ctx, time.Now().Add(math.MaxInt64)) // patience ends ctx
	if reply.Err == nil || ctx.Err() == nil {
		return Answer{Result: reply.Message.Result, Error: reply.Message.Error}, reply.Unanswered()
	}
	reason := "the user interrupted the call"
	if errors.Is(cause(ctx), driver.ErrTimeout) {
		reason = "the request timed out"
	}
	if method != "initialize" {
		c.client.Send(wire.BuildCancellation(pending.ID, reason))
	}
	return Answer{}, cause(ctx)
}

// nextRound returns the params with which to repeat a request that the server has answered with input_required.
func (c *caller) nextRound(ctx context.Context, params string, result gjson.Result, round int) (string, error) {
	responses, err := c.answerAll(ctx, result.Get("inputRequests"), map[string]bool{})
	if err != nil {
		return "", err
	}
	params = without(params, "inputResponses", "requestState")
	if state := result.Get("requestState"); state.Exists() {
		params = set(params, "requestState", state.Raw)
	}
	if responses != "" {
		return set(params, "inputResponses", responses), nil
	}
	// A server that asks nothing wants time.
	pause.For(min(time.Duration(round)*100*time.Millisecond, time.Second), ctx.Done()) // the next request sees the end of ctx
	return params, nil
}
