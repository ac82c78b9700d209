seed: 7
faults:
  - {fault: delay, tool: add_numbers, nth: 1, by: 1ms, chance: 1}
  - fault: set
    method: "tools/*"
    where: [result.structuredContent.sum==30]
    path: result.content.0.text
    value: "thirty"
  - tool-error tool=add_numbers nth=3
