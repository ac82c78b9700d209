program: codex
install: npm install -g @openai/codex
arguments: [exec, --skip-git-repo-check, --ephemeral, go]
version: [--version]
system_files:
  - /etc/codex/config.toml
  - /etc/codex/managed_config.toml
  - /etc/codex/requirements.toml
  - C:\ProgramData\OpenAI\Codex
environment:
  CODEX_HOME: "{home}/.codex"
files:
  .codex/config.toml:
    # A model that Codex does not know is offered tools directly. Known ones get a search tool, or one that runs code.
    model: scripted
    # It cuts a result as it does for the models that it knows.
    tool_output_token_limit: 10000
    model_provider: scripted
    model_providers:
      scripted:
        name: scripted
        base_url: "{model}/v1"
        wire_api: responses
        request_max_retries: 0
        stream_max_retries: 0
    cli_auth_credentials_store: file
    mcp_oauth_credentials_store: file
    check_for_update_on_startup: false
    analytics: {enabled: false}
    feedback: {enabled: false}
    otel: {exporter: none, trace_exporter: none, metrics_exporter: none}
    features: {plugins: false, apps: false, shell_snapshot: false, unbounded_connection_retries: false}
    # Otherwise it asks the model without the tools of a server that is slow to start.
    mcp_optional_startup_grace_ms: "{timeout_ms}"
    mcp_servers:
      "{name}":
        default_tools_approval_mode: approve
        startup_timeout_sec: "{timeout_s}"
        tool_timeout_sec: "{timeout_s}"
stdio:
  .codex/config.toml:
    mcp_servers: {"{name}": {command: "{server}"}}
http:
  .codex/config.toml:
    mcp_servers: {"{name}": {url: "{url}"}}
