program: opencode
install: npm install -g opencode-ai
# Without a title, it also asks the model for one.
arguments: [run, --pure, --title, scripted, go]
version: [--version]
without_git: [opencode.json, opencode.jsonc, .opencode]
environment:
  OPENCODE_DISABLE_AUTOUPDATE: "1"
  OPENCODE_DISABLE_MODELS_FETCH: "1"
  OPENCODE_DISABLE_DEFAULT_PLUGINS: "1"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
  OPENCODE_DISABLE_PROJECT_CONFIG: "1"
  OPENCODE_DISABLE_CLAUDE_CODE: "1"
  OPENCODE_DISABLE_EXTERNAL_SKILLS: "1"
  OPENCODE_TEST_MANAGED_CONFIG_DIR: "{home}/system"
  OPENCODE_DISABLE_FFF: "1"
  npm_config_offline: "true"
files:
  # Unless this package seems to be installed, it runs npm, which reads the .npmrc of a folder above.
  .config/opencode/node_modules/.keep: ""
  .config/opencode/package-lock.json:
    packages: {"": {dependencies: {"@opencode-ai/plugin": "*"}}}
  .config/opencode/opencode.json:
    model: scripted/scripted
    enabled_providers: [scripted]
    provider:
      scripted:
        npm: "@ai-sdk/openai-compatible"
        options: {baseURL: "{model}/v1", apiKey: dummy}
        models:
          scripted:
            modalities: {input: [text, image, audio, pdf], output: [text]}
    share: disabled
    snapshot: false
    mcp:
      "{name}": {timeout: "{timeout_ms}"}
stdio:
  .config/opencode/opencode.json:
    mcp: {"{name}": {type: local, command: ["{server}"]}}
http:
  .config/opencode/opencode.json:
    mcp: {"{name}": {type: remote, url: "{url}"}}
