// Package procgroup runs a command in a process group of its own. The group does not outlive this process, even if this
// one is killed.
package procgroup
