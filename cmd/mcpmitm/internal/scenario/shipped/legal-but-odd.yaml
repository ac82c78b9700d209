# Only what the protocol allows, in both directions. A peer that fails under this has a bug.
faults:
  - {fault: rename-id, as: string, every: 2}
  - {fault: respell, on: request}
  - {fault: respell, on: notification}
  - {fault: respell}
