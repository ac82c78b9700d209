// Package faulttest has only tests: of what a receiver really gets under each fault, through the proxy, on each
// transport. They judge by the bytes that arrive, never by what the engine says that it did.
package faulttest
