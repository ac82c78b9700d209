package tour

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/demo"
	"github.com/mcpmitm/mcpmitm/proxy"
)

const (
	tourPatience = 700 * time.Millisecond
	tourLimit    = 3 * time.Second // a client that has not finished by then hangs
)

// Scene is one fault, and what each client made of it.
type Scene struct {
	Title, Fault    string
	Naive, Hardened Outcome
}

// Run plays every scene for both clients at once, each through a proxy and a practice server of its own. It asks record
// where to record each run, and records none for which that returns nil.
func Run(ctx context.Context, record func(name string) io.Writer) ([]Scene, error) {
	const first = " tool=" + tool + " nth=1"
	scenes := []Scene{
		{Title: "Nothing goes wrong"},
		{Title: "The first answer never comes", Fault: "timeout" + first},
		{Title: "The first answer comes after the client has moved on", Fault: "orphan" + first},
		{Title: "The first answer carries the next id", Fault: "wrong-id as=next" + first},
		{Title: "The second answer overtakes the first", Fault: "reorder wait=2s times=2 tool=" + tool},
	}
	limited, cancel := context.WithTimeout(ctx, tourLimit)
	defer cancel()
	errs := make([]error, 2*len(scenes))
	var wg sync.WaitGroup
	for i := range scenes {
		s := &scenes[i]
		naive, hardened := s.options(Naive, record), s.options(Hardened, record)
		wg.Go(func() { s.Naive, errs[2*i] = play(limited, Naive, naive) })
		wg.Go(func() { s.Hardened, errs[2*i+1] = play(limited, Hardened, hardened) })
	}
	wg.Wait()
	if ctx.Err() != nil {
		return nil, errors.New("the tour was interrupted")
	}
	return scenes, errors.Join(errs...)
}

func (s *Scene) options(kind Kind, record func(name string) io.Writer) proxy.Options {
	fault, _, _ := strings.Cut(s.Fault, " ")
	name := string(kind) + ": " + cmp.Or(fault, "no fault")
	options := proxy.Options{
		Name: name, Command: "demo", Record: record(name), Target: proxy.Target{Open: demo.Open, Own: true}, Seed: 1, Log: zerolog.Nop(),
	}
	if s.Fault != "" {
		options.Faults = []string{s.Fault}
	}
	return options
}

func play(ctx context.Context, kind Kind, options proxy.Options) (Outcome, error) {
	p, err := proxy.New(options)
	if err != nil {
		return Outcome{}, err
	}
	defer p.Close()
	conn, err := p.Dial(nil)
	if err != nil {
		return Outcome{}, err
	}
	return Add(ctx, kind, conn, tourPatience)
}
