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
	c.signal(syscall.SIGSTOP)
	t.see("#notice", "practice does not answer")
	c.signal(syscall.SIGCONT)
	t.see(".chip", "hold")
	t.seeNo("#notice", "")
}
