# An overloaded server: every response is late, tool calls more so, and every fifth of those by 20 seconds more.
faults:
  - {fault: delay, by: 300ms, jitter: 700ms}
  - {fault: delay, method: tools/call, by: 1s, jitter: 2s}
  - {fault: delay, method: tools/call, by: 20s, every: 5}
