//go:build unix

package ui

import (
	"syscall"
	"testing"
)

func TestThePageSaysThatAProxyIsSuspended(test *testing.T) {
	t := newTab(test)
	c, _ := t.watchProxy("--fault", "hold tool=echo")
	t.see(".chip", "hold")
	if err := c.proxy.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	t.see("#notice", "practice does not answer")
	if err := c.proxy.Process.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	t.see(".chip", "hold")
	t.seeNo("#notice", "")
}
