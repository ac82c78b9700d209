seed: 1
faults:
  - "duplicate method=tools/call tool=add_numbers nth=1 mark=GAUNTLETSTRAY"
