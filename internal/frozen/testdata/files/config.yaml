fail-on: warning

fuzz:
  mode: tools
  runs: 3
  seed: 7
  skip-tool: [sleep_ms, "counter_*", session_get]
  format: json

demo: {client: {timeout: 1m}}

target: practice
targets:
  practice:
    command: [mcpmitm, demo, server]
    dir: .
    env: {MCPMITM_LOG_LEVEL: "off"}
  faulty:
    command: mcpmitm --no-record -- mcpmitm demo server
    env:
      MCPMITM_FAULT: set tool=add_numbers nth=1 path=result.content.0.text value=${FROZEN_UNSET:-configured}
  staging:
    url: http://127.0.0.1:3000/mcp
    bearer: ${FROZEN_UNSET}
    header: {X-Tenant: tests}
    credentials:
      admin_*: {Authorization: "Bearer ${FROZEN_UNSET}"}
