# A poor connection: messages are late, a few are repeated, and a few responses never arrive.
faults:
  - {fault: delay, on: request, by: 20ms, jitter: 300ms, chance: 0.3}
  - {fault: timeout, method: tools/call, chance: 0.05}
  - {fault: drop, on: notification, chance: 0.1}
  - {fault: duplicate, chance: 0.05}
  - {fault: delay, by: 50ms, jitter: 1s, chance: 0.3}
