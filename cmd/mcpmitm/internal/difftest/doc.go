// Package difftest has only tests. They play generated conversations twice, directly and through the built proxy, and demand
// that both peers see the same bytes and the same endings. A step waits for its effect on the other peer, never for time.
package difftest
