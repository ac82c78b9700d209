// Package call makes one request of a server, as a person at a shell wants it: with arguments that the server's own schema
// types, and followed through its tasks and questions to the result. It changes no byte of that result.
package call

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/schema"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// sideTimeout is the longest wait for a request that the call can do without.
const sideTimeout = 10 * time.Second

// progressToken is that of every request. Only one is open at a time.
const progressToken wire.ID = `"mcpmitm"`

// Options say how a request is made.
type Options struct {
	Revision wire.Revision // empty for the newest that the server and the method have
	Timeout  time.Duration // without a sign of progress; the time that the user takes does not count
	AsTask   bool          // where the client chooses, even if the tool does not need it
	User     *Terminal     // nil if nobody can be asked
	Log      zerolog.Logger
	Secrets  *secret.Set
}

// Answer is how the server answered: with a result or with a JSON-RPC error, as it wrote them.
type Answer struct{ Result, Error string }

// Failed reports whether the answer is an error of either kind.
func (a Answer) Failed() bool { return a.Error != "" || gjson.Get(a.Result, "isError").Bool() }

// Mistake is the error of a request that was not sent, because it does not fit what the server offers.
type Mistake struct{ error }

// caller is one call under way.
type caller struct {
	Options
	request      *Request
	client       *driver.Client
	patience     *patience
	toolsChanged atomic.Bool
	connected    chan struct{} // closed once client is set

	questions questions
	asking    sync.Mutex // held while the user is being asked
}

// Run makes the request, and gives its answer to show before the session ends. It returns why there is no answer.
func Run(ctx context.Context, dial func() (driver.Conn, error), request *Request, o Options, show func(Answer)) error {
	ctx, end := context.WithCancelCause(ctx)
	c := &caller{Options: o, request: request, connected: make(chan struct{})}
	c.questions = questions{ctx: ctx, cancels: map[wire.ID]context.CancelCauseFunc{}}
	c.patience = &patience{limit: o.Timeout, giveUp: end}
	defer end(nil)
	if err := c.connect(ctx, dial); err != nil {
		return err
	}
	defer c.close(end)
	params, err := c.params(ctx)
	if err != nil {
		return err
	}
	c.patience.start()
	answer, err := c.follow(ctx, params)
	c.patience.stop()
	if err != nil {
		return fmt.Errorf("%s: %w", request, err)
	}
	end(nil)
	c.questions.wait()
	show(answer)
	c.advise(answer)
	return nil
}

func (c *caller) connect(ctx context.Context, dial func() (driver.Conn, error)) (err error) {
	options := driver.Options{
		Revision: c.Revision, Timeout: c.Timeout, ProbeTimeout: sideTimeout, Once: true, Secrets: c.Secrets,
		OnMessage: c.notice, Answer: c.serve, Declare: c.capabilities,
	}
	if method := coreMethod(c.request.Method); options.Revision == "" && !method.In(wire.Latest()) {
		options.Revision = method.Until
	}
	if c.request.Method != "initialize" {
		c.client, err = driver.Connect(ctx, dial, options)
	} else {
		c.client, err = withoutHandshake(dial, options)
	}
	if err == nil {
		close(c.connected)
	}
	return err
}

func withoutHandshake(dial func() (driver.Conn, error), options driver.Options) (*driver.Client, error) {
	conn, err := dial()
	if err != nil {
		return nil, err
	}
	return driver.New(conn, options), nil
}

// close lets a last cancellation or answer reach the server first.
func (c *caller) close(end context.CancelCauseFunc) {
	end(nil)
	c.questions.wait()
	c.client.Flush(time.Second)
	c.client.Close()
}

// coreMethod returns the zero Method for one of an extension.
func coreMethod(name string) wire.Method {
	if i := slices.IndexFunc(wire.Methods, func(m wire.Method) bool { return m.Name == name }); i >= 0 {
		return wire.Methods[i]
	}
	return wire.Method{}
}

func (c *caller) capabilities(revision wire.Revision) string {
	declared := "{}"
	switch {
	case c.User == nil:
	case revision.Has(wire.ElicitationModes):
		declared = set(declared, "elicitation", `{"form":{},"url":{}}`)
	case coreMethod(elicit).In(revision):
		declared = set(declared, "elicitation", "{}")
	}
	if revision.Has(wire.TaskExtension) {
		declared = set(declared, "extensions."+gjson.Escape(wire.TasksExtension), "{}")
	}
	return declared
}

// set gives an object, which may be empty, a member.
func set(object, path, raw string) string {
	object, _ = sjson.SetRaw(cmp.Or(object, "{}"), path, raw) // only a bad path fails
	return object
}

// params returns those of the request, typed by the schema of its tool or its method.
func (c *caller) params(ctx context.Context) (string, error) {
	r := c.request
	if r.Tool != "" {
		return c.toolParams(ctx)
	}
	given, paramsSchema := r.given, ""
	if given != "" && given[0] != '{' && c.client.Revision.Has(wire.Stateless) {
		return "", Mistake{fmt.Errorf("in revision %s params must be an object, to hold _meta", c.client.Revision)}
	}
	if r.Method == "initialize" {
		given = cmp.Or(given, driver.InitializeParams(c.client.Revision))
	}
	if shape := schema.Of(c.client.Revision, r.Method).Params; shape != nil {
		paramsSchema = shape.JSONSchema()
	}
	params, err := applyPairs(given, r.pairs, paramsSchema)
	if err != nil {
		return "", Mistake{fmt.Errorf("%s: %w", r.Method, err)}
	}
	return params, nil
}

func (c *caller) toolParams(ctx context.Context) (string, error) {
	r := c.request
	tool, err := c.findTool(ctx)
	_, mistyped := errors.AsType[Mistake](err)
	needsTool := len(r.pairs) > 0 || mistyped && r.given == ""
	switch {
	case err == nil:
	case needsTool, ctx.Err() != nil, errors.Is(err, driver.ErrClosed):
		return "", err
	default:
		c.Log.Warn().Msgf("%v (calling it anyway)", err)
	}
	arguments, err := applyPairs(r.given, r.pairs, tool.InputSchema)
	if err != nil {
		return "", Mistake{fmt.Errorf("%s: %w", r.Tool, err)}
	}
	params := set(set(r.params, "name", wire.Quote(r.Tool)), "arguments", arguments)
	needsTask := gjson.Get(tool.Raw, "execution.taskSupport").Str == "required"
	switch {
	case c.client.Revision.Has(wire.CoreTasks) && (needsTask || c.AsTask):
		params = set(params, "task", "{}")
	case c.AsTask:
		c.Log.Warn().Msgf("--task is ignored: in revision %s a client cannot ask for one", c.client.Revision)
	}
	return params, nil
}

func (c *caller) findTool(ctx context.Context) (driver.Tool, error) {
	tools, err := c.client.Tools(ctx)
	named := func(t driver.Tool) bool { return t.Name == c.request.Tool }
	// A server may add tools once it knows what the client can do.
	if err == nil && !slices.ContainsFunc(tools, named) && c.toolsChanged.Load() {
		tools, err = c.client.Tools(ctx)
	}
	if i := slices.IndexFunc(tools, named); i >= 0 {
		return tools[i], nil
	}
	if err != nil {
		return driver.Tool{}, err
	}
	var names []string
	for _, t := range tools {
		names = append(names, t.Name)
	}
	return driver.Tool{}, Mistake{fmt.Errorf("the server has no tool %q%s", c.request.Tool, suggest(c.request.Tool, names))}
}

// advise says what the user can do next about an answer.
func (c *caller) advise(a Answer) {
	var requests []string
	for _, m := range wire.Methods {
		if !m.IsNotification() && m.From != wire.Server {
			requests = append(requests, m.Name)
		}
	}
	method, code := c.request.Method, gjson.Get(a.Error, "code").Int()
	switch cursor := gjson.Get(a.Result, "nextCursor").Str; {
	case code == wire.CodeMethodNotFound && !slices.Contains(requests, method):
		c.Log.Info().Msgf("%s is not a request of the core protocol%s", method, human.DidYouMean(method, requests))
	case code == wire.CodeMissingCapability && c.User == nil:
		c.Log.Info().Msg("a server's questions can be answered only at a terminal, so elicitation was not declared")
	case cursor != "":
		c.Log.Info().Msgf("there is another page; add %s", human.ShellPaste("cursor="+cursor))
	}
}
