program: gemini
install: npm install -g @google/gemini-cli
# Without a model's name, it first asks the model which model to use.
arguments: [--model, gemini-2.5-flash, --prompt, go]
version: [--version]
system_files:
  - /etc/gemini-cli/policies
  - /Library/Application Support/GeminiCli/policies
  - C:\ProgramData\gemini-cli\policies
environment:
  GEMINI_API_KEY: dummy
  GOOGLE_GEMINI_BASE_URL: "{model}"
  GEMINI_CLI_HOME: "{home}"
  GEMINI_CLI_SYSTEM_SETTINGS_PATH: "{home}/system/settings.json"
  GEMINI_CLI_TRUST_WORKSPACE: "true"
  GEMINI_CLI_NO_RELAUNCH: "true"
  GEMINI_FORCE_FILE_STORAGE: "true"
files:
  # It loads the nearest .env, however far above its folder that is.
  work/.env: ""
  .gemini/settings.json:
    security: {auth: {selectedType: gemini-api-key}}
    privacy: {usageStatisticsEnabled: false}
    telemetry: {enabled: false}
    general: {enableAutoUpdate: false, enableAutoUpdateNotification: false}
    tools: {useRipgrep: false}
    mcpServers:
      "{name}": {trust: true, timeout: "{timeout_ms}"}
stdio:
  .gemini/settings.json:
    mcpServers: {"{name}": {command: "{server}"}}
http:
  .gemini/settings.json:
    # With no type, it falls back to HTTP+SSE.
    mcpServers: {"{name}": {url: "{url}"}}
