// Package e2e has only tests: those of the built proxy between real peers.
package e2e
