package frozen

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

type clientConfig struct {
	Servers map[string]serverEntry `json:"mcpServers" toml:"mcp_servers"`
}

type serverEntry struct {
	Command string
	Args    []string
	Env     map[string]string
}

func readClientConfig(t *testing.T, path string) clientConfig {
	t.Helper()
	content := []byte(testkit.ReadFile(t, path))
	var config clientConfig
	var err error
	if filepath.Ext(path) == ".toml" {
		err = toml.Unmarshal(content, &config)
	} else {
		content, err = hujson.Standardize(content)
		if err == nil {
			err = json.Unmarshal(content, &config)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestWrappedEntriesStart(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"wrapped.json", "wrapped.toml"} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t)
			servers := readClientConfig(t, fixture(t, "wrapped", file)).Servers
			// The port in the file may be anyone's, so the test's own server takes its place.
			remote := servers["remote"].Args
			remote[slices.Index(remote, "--url")+1] = testkit.Listen(t, "demo", "server", "--listen", "0").URL

			for _, name := range []string{"practice", "remote"} {
				entry := servers[name]
				client := w.command(slices.Concat(naiveClient, []string{"--", "env"}, assignments(entry.Env), []string{entry.Command}, entry.Args)...)
				requireText(t, w.finish(1, client).Stdout, "2 + 3 = wrapped\n", "10 + 20 = 30\n")
			}
			recordings := w.run(0, "ls", "--format", "json")
			requireText(t, gjson.Get(recordings, "#.name").Raw, `"practice"`, `"remote"`)
			requireText(t, testkit.ReadFile(t, gjson.Get(recordings, `#(name=="remote").path`).Str), "X-Tenant")
		})
	}
}

func assignments(env map[string]string) []string {
	var words []string
	for name, value := range env {
		words = append(words, name+"="+value)
	}
	return words
}

func TestUnwrapRestoresTheOriginal(t *testing.T) {
	t.Parallel()
	for _, extension := range []string{".json", ".toml"} {
		w := newWorkspace(t)
		path := filepath.Join(w.dir, "config"+extension)
		err := os.WriteFile(path, []byte(testkit.ReadFile(t, fixture(t, "wrapped", "wrapped"+extension))), 0o600)
		if err != nil {
			t.Fatal(err)
		}
		w.run(0, "unwrap", path)
		got, want := testkit.ReadFile(t, path), testkit.ReadFile(t, fixture(t, "wrapped", "original"+extension))
		if got != want {
			t.Errorf("unwrapping gives\n%s\nwant\n%s", got, want)
		}
	}
}
