package control

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	findTimeout = 5 * time.Second
	// A stopped process accepts connections and never answers. It is still asked, because a proxy in a container may have
	// the process id of a stopped one outside it.
	stoppedTimeout = 200 * time.Millisecond
	callTimeout    = 30 * time.Second
)

// Client steers one running proxy. It keeps no connection open, so it needs no closing.
type Client struct {
	Info
	Socket string `json:"socket"`
}

// Find returns a client for each proxy that answers, oldest first, and removes the sockets of dead ones.
func Find(ctx context.Context, stateDirs ...string) ([]*Client, error) {
	clients, _, err := find(ctx, stateDirs, "")
	return clients, err
}

// find also returns the sockets at which a proxy kept silent. If to is the process id of a proxy, no other is asked.
func find(ctx context.Context, stateDirs []string, to string) (clients []*Client, silent []string, err error) {
	var sockets []string
	for _, dir := range stateDirs {
		live, err := liveSockets(dir)
		if err != nil {
			return nil, nil, fmt.Errorf("cannot look for running proxies: %w", err)
		}
		sockets = append(sockets, live...)
	}
	isOther := func(socket string) bool { return !strings.HasPrefix(filepath.Base(socket), to+"-") }
	if named := slices.DeleteFunc(slices.Clone(sockets), isOther); len(named) > 0 {
		sockets = named
	}
	clients, silent = make([]*Client, len(sockets)), make([]string, len(sockets))
	var asking sync.WaitGroup
	for i, socket := range sockets {
		asking.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, patienceFor(ctx, socket))
			defer cancel()
			c := &Client{Socket: socket}
			if err := c.call(ctx, http.MethodGet, "/info", "", &c.Info); err == nil {
				clients[i] = c
			} else if ctx.Err() != nil {
				silent[i] = socket
			}
		})
	}
	asking.Wait()
	clients = slices.DeleteFunc(clients, func(c *Client) bool { return c == nil })
	slices.SortFunc(clients, func(a, b *Client) int { return cmp.Or(a.Started.Compare(b.Started), a.PID-b.PID) })
	return clients, slices.DeleteFunc(silent, func(socket string) bool { return socket == "" }), nil
}

// pidOf returns the process id that begins the name of a socket.
func pidOf(socket string) int32 {
	prefix, _, _ := strings.Cut(filepath.Base(socket), "-")
	pid, _ := strconv.ParseInt(prefix, 10, 32)
	return int32(pid)
}

func isSuspended(ctx context.Context, socket string) bool {
	status, _ := (&process.Process{Pid: pidOf(socket)}).StatusWithContext(ctx) // none, if the system does not say
	return slices.Contains(status, process.Stop)
}

func patienceFor(ctx context.Context, socket string) time.Duration {
	if isSuspended(ctx, socket) {
		return stoppedTimeout
	}
	return findTimeout
}

// Choose picks the proxy that has a name or a process id, or with "" the only one.
func Choose(ctx context.Context, stateDirs []string, to string) (*Client, error) {
	clients, silent, err := find(ctx, stateDirs, to)
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(slices.Clone(clients), func(c *Client) bool {
		return to != "" && c.Name != to && strconv.Itoa(c.PID) != to
	})
	switch {
	case len(chosen) == 0 && len(silent) > 0:
		return nil, silenceError(ctx, silent, to)
	case len(clients) == 0:
		return nil, errors.New("no proxy is running; if one is, run ctl as its user and with its MCPMITM_DIR")
	case len(chosen) == 0:
		return nil, flagerr.Errorf("to", "no proxy is called %q; give --to one of %s", to, describe(clients))
	case len(chosen) == 1:
		return chosen[0], nil
	}
	return nil, fmt.Errorf("%d proxies are running; give --to the name or pid of one: %s", len(chosen), describe(chosen))
}

// silenceError names the proxies that did not answer by their process ids, since only they know their names.
func silenceError(ctx context.Context, sockets []string, to string) error {
	var states []string
	for _, socket := range sockets {
		state := fmt.Sprintf("the proxy with pid %d did not answer in %v", pidOf(socket), findTimeout)
		if isSuspended(ctx, socket) {
			state = fmt.Sprintf("the proxy with pid %d is suspended, and fg or kill -CONT %[1]d resumes it", pidOf(socket))
		}
		states = append(states, state)
	}
	if to != "" && to != fmt.Sprint(pidOf(sockets[0])) {
		states = slices.Insert(states, 0, fmt.Sprintf("no proxy that answers is called %q", to))
	}
	return errors.New(strings.Join(states, "; "))
}

func describe(clients []*Client) string {
	var names []string
	for _, c := range clients {
		names = append(names, fmt.Sprintf("%s (pid %d)", c.Name, c.PID))
	}
	return strings.Join(names, ", ")
}

// Sessions lists the proxy's open sessions.
func (c *Client) Sessions(ctx context.Context) ([]sessions.Session, error) {
	return ask[[]sessions.Session](ctx, c, http.MethodGet, "/sessions", "")
}

// Faults lists the faults in force.
func (c *Client) Faults(ctx context.Context) ([]Fault, error) {
	return ask[[]Fault](ctx, c, http.MethodGet, "/faults", "")
}

// AddFault puts a fault at the end of the chain.
func (c *Client) AddFault(ctx context.Context, spec string) (Fault, error) {
	return ask[Fault](ctx, c, http.MethodPost, "/faults", `{"spec":`+wire.Quote(spec)+`}`)
}

// RemoveFault removes a fault, which releases what it holds, and returns its last status.
func (c *Client) RemoveFault(ctx context.Context, id int) (mutate.Status, error) {
	return ask[mutate.Status](ctx, c, http.MethodDelete, fmt.Sprint("/faults/", id), "")
}

// ClearFaults removes every fault, and returns them.
func (c *Client) ClearFaults(ctx context.Context) ([]Fault, error) {
	return ask[[]Fault](ctx, c, http.MethodDelete, "/faults", "")
}

// Held lists the messages that faults are keeping back.
func (c *Client) Held(ctx context.Context) ([]Held, error) {
	return ask[[]Held](ctx, c, http.MethodGet, "/held", "")
}

// Release lets a held message go on. Edited replaces it unless that is empty, and drop discards it.
func (c *Client) Release(ctx context.Context, id int, edited string, drop bool) error {
	body := `{"drop":` + strconv.FormatBool(drop)
	if edited != "" {
		if mistake := FindMistake(edited); mistake != nil {
			return fmt.Errorf("the edit is not JSON (%w), so message %d is still held", mistake, id)
		}
		body += `,"message":` + edited
	}
	_, err := ask[struct{}](ctx, c, http.MethodPost, fmt.Sprintf("/held/%d/release", id), body+"}")
	return err
}

func ask[T any](ctx context.Context, c *Client, method, path, body string) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var answer T
	err := c.call(ctx, method, path, body, &answer)
	return answer, err
}

func (c *Client) call(ctx context.Context, method, path, body string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://mcpmitm"+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := send(c.Socket, request)
	if err != nil {
		return fmt.Errorf("proxy %s (pid %d) does not answer: %w", c.Name, c.PID, err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return json.NewDecoder(response.Body).Decode(answer)
	}
	refused := struct{ Error string }{response.Status}
	_ = json.NewDecoder(response.Body).Decode(&refused) // the status stands in for a body that cannot be read
	return errors.New(refused.Error)
}
