# Responses that answer nothing, or the wrong call. STRAY in a client's output shows that it used one.
faults:
  - {fault: orphan, method: tools/call, every: 7, mark: " STRAY"}
  - {fault: wrong-id, method: tools/call, every: 5, mark: " STRAY"}
  - {fault: reorder, method: tools/call, every: 3, wait: 200ms}
  - {fault: duplicate, method: tools/call, every: 2, mark: " STRAY"}
