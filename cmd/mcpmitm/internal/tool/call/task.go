package call

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/pause"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// cancelTimeout is how long a server has to take the cancellation of a task.
const cancelTimeout = 2 * time.Second

// followTask returns the answer that a task ends in. If the call is given up, it cancels the task.
func (c *caller) followTask(ctx context.Context, task gjson.Result) (Answer, error) {
	params := set("", "taskId", wire.Quote(task.Get("taskId").String()))
	answer, err := c.poll(ctx, params, task)
	if err != nil && !errors.Is(err, driver.ErrClosed) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
		defer cancel()
		c.client.Call(ctx, "tasks/cancel", params) // the recording shows what the server made of it
	}
	return answer, err
}

func (c *caller) poll(ctx context.Context, params string, task gjson.Result) (Answer, error) {
	answered := map[string]bool{}
	lastShown, lastUpdate := "", ""
	for first := true; ; first = false {
		status := task.Get("status").Str
		news := strings.TrimSuffix(status+": "+task.Get("statusMessage").Str, ": ")
		if news != lastShown {
			c.Log.Info().Msgf("task %s", news)
		}
		if update := task.Get("lastUpdatedAt").Str; news != lastShown || update != lastUpdate {
			c.patience.renew()
			lastShown, lastUpdate = news, update
		}
		switch {
		case status == "working":
			pause.For(pollInterval(task), ctx.Done()) // the next request sees the end of ctx
		case !c.client.Revision.Has(wire.TaskExtension):
			return c.ask(ctx, "tasks/result", params) // it also brings the server's questions
		case first: // the answer that creates a task has no more than its status
		case status == "input_required":
			if err := c.answerTask(ctx, params, task, answered); err != nil {
				return Answer{}, err
			}
		default:
			return taskAnswer(task)
		}
		answer, err := c.ask(ctx, "tasks/get", params)
		if err != nil || answer.Error != "" {
			return answer, err
		}
		task = gjson.Parse(answer.Result)
	}
}

func pollInterval(task gjson.Result) time.Duration {
	ms := cmp.Or(task.Get("pollIntervalMs").Int(), task.Get("pollInterval").Int(), 500)
	return time.Duration(min(max(ms, 10), time.Hour.Milliseconds())) * time.Millisecond
}

// answerTask answers a task's new questions. It may list old ones for a while yet.
func (c *caller) answerTask(ctx context.Context, params string, task gjson.Result, answered map[string]bool) error {
	responses, err := c.answerAll(ctx, task.Get("inputRequests"), answered)
	if err != nil {
		return err
	}
	if responses == "" {
		pause.For(pollInterval(task), ctx.Done()) // the next request sees the end of ctx
		return nil
	}
	answer, err := c.ask(ctx, "tasks/update", set(params, "inputResponses", responses))
	if answer.Error != "" && err == nil {
		return fmt.Errorf("the server refused the answers to its task's questions: %s", gjson.Get(answer.Error, "message"))
	}
	return err
}

// taskAnswer returns what a finished task of the tasks extension holds.
func taskAnswer(task gjson.Result) (Answer, error) {
	if result := task.Get("result"); result.Exists() {
		return Answer{Result: result.Raw}, nil
	}
	if failure := task.Get("error"); failure.Exists() {
		return Answer{Error: failure.Raw}, nil
	}
	return Answer{}, fmt.Errorf("its task ended as %q, with no result", task.Get("status").String())
}
