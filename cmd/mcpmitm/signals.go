package main

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/mcpmitm/mcpmitm/internal/procgroup"
)

// interruptible returns a context that the first SIGINT, SIGTERM or SIGHUP ends. A second SIGINT or SIGTERM ends the program.
func interruptible(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, unlessNohup(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)...)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // a terminal that closes can send it twice
	}
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// unlessNohup leaves out SIGHUP if the program was started to ignore it. Catching it would undo that, for servers too.
func unlessNohup(signals ...os.Signal) []os.Signal {
	return slices.DeleteFunc(slices.Clone(signals), func(sig os.Signal) bool {
		return sig == syscall.SIGHUP && signal.Ignored(sig)
	})
}

// passSignals sends each signal where it would have gone without the proxy, until ctx ends.
func (r *proxyRun) passSignals(ctx context.Context, signals <-chan os.Signal, endSession func()) {
	witness := procgroup.StartWitness()
	defer witness.Close()
	interrupts := 0
	for {
		select {
		case <-ctx.Done():
			return
		case sig := <-signals:
			if sig == os.Interrupt {
				interrupts++
			}
			pass := r.SignalProcess
			if witness.GroupWasSignalled() {
				pass = r.Signal
			}
			passed := pass(sig)
			ending := sig == os.Interrupt || sig == syscall.SIGTERM || sig == syscall.SIGHUP
			if ending && !passed || interrupts > 1 {
				endSession()
			}
		}
	}
}
