package e2e

import (
	"net/http"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// user runs mcpmitm with one state folder.
type user struct {
	t   *testing.T
	dir string
}

func (u user) run(args ...string) testkit.Result {
	cmd := testkit.Command(u.t, append([]string{testkit.Binary(u.t)}, args...)...)
	cmd.Env = append(cmd.Env, "MCPMITM_DIR="+u.dir)
	return testkit.Finish(u.t, cmd)
}

func (u user) listen(args ...string) *testkit.Listener {
	cmd := testkit.Command(u.t, append([]string{testkit.Binary(u.t), "--listen", "0"}, args...)...)
	cmd.Env = append(cmd.Env, "MCPMITM_DIR="+u.dir)
	return testkit.Start(u.t, cmd)
}

func practiceWithOAuth(t *testing.T, flags ...string) string {
	return testkit.Listen(t, append([]string{"demo", "server", "--listen", "0", "--oauth"}, flags...)...).URL
}

func TestAStoredTokenIsUsedUntilLogout(t *testing.T) {
	t.Parallel()
	url, u := practiceWithOAuth(t), user{t, t.TempDir()}
	add := []string{"call", "add_numbers", "a=2", "b=3", "--url", url}
	if before := u.run(add...); before.Code != 2 || !strings.Contains(before.Stderr, "mcpmitm login "+url) {
		t.Errorf("before signing in: %+v", before)
	}
	login, called := u.run("login", "--sign-in", "headless", url), u.run(add...)
	if login.Code != 0 || called.Stdout != "5\n" {
		t.Fatalf("%+v\n%+v", login, called)
	}

	unasked, err := http.Post(u.listen("--url", url).URL, "application/json", strings.NewReader(wire.BuildRequest("1", "ping", "")))
	if err != nil || unasked.Body.Close() != nil || unasked.StatusCode != http.StatusUnauthorized {
		t.Errorf("a listening proxy without --sign-in gives %v: %v", unasked, err)
	}
	asked := u.listen("--url", url, "--sign-in", "never")
	if sum := call(t, connect(t, &mcp.StreamableClientTransport{Endpoint: asked.URL}, wire.Nov25), "add_numbers", addends{2, 3}); sum != "5" {
		t.Errorf("with --sign-in it gives %q", sum)
	}

	files, _ := filepath.Glob(filepath.Join(u.dir, "tokens", "*.json"))
	recordings, _ := filepath.Glob(filepath.Join(u.dir, "recordings", "*"))
	output := login.Stdout + login.Stderr + called.Stderr + asked.Stderr.String()
	for _, recording := range recordings {
		output += testkit.ReadFile(t, recording)
	}
	for _, key := range []string{"access_token", "refresh_token"} {
		if strings.Contains(output, gjson.Get(testkit.ReadFile(t, files[0]), key).Str) {
			t.Errorf("the %s is in the output", key)
		}
	}
	if logout, after := u.run("logout", url), u.run(add...); logout.Code != 0 || after.Code != 2 {
		t.Errorf("%+v\n%+v", logout, after)
	}
}

func TestTheBridgeKeepsABrowsersOutputOffTheProtocol(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the stand-in browser is an xdg-open")
	}
	t.Parallel()
	dir := t.TempDir()
	testkit.WriteProgram(t, filepath.Join(dir, "xdg-open"), "#!/bin/sh\necho \"opening $1\"\n")
	cmd := testkit.Command(t, testkit.Binary(t), "--url", practiceWithOAuth(t), "--sign-in", "browser")
	var stderr testkit.Buffer
	cmd.Env, cmd.Stderr = append(cmd.Env, "PATH="+dir), &stderr
	go func() {
		opened := regexp.MustCompile(`opening (\S+)\n`)
		testkit.Eventually(t, "the browser", func() bool { return opened.MatchString(stderr.String()) })
		if page, err := http.Get(opened.FindStringSubmatch(stderr.String())[1]); err == nil {
			page.Body.Close()
		}
	}()
	// The SDK's client fails on any line of its server's output that is no message.
	if sum := call(t, connect(t, &mcp.CommandTransport{Command: cmd}, wire.Nov25), "add_numbers", addends{2, 3}); sum != "5" {
		t.Errorf("got %q: %s", sum, stderr.String())
	}
}

func TestAuditAndFuzzUseAStoredToken(t *testing.T) {
	t.Parallel()
	url, u := practiceWithOAuth(t), user{t, t.TempDir()}
	audit := []string{"audit", "--only", "gauntlet", "--url", url}
	if before := u.run(audit...); before.Code != 2 || !strings.Contains(before.Stderr, "mcpmitm login "+url) {
		t.Errorf("before signing in: %+v", before)
	}
	u.run("login", "--sign-in", "headless", url)
	for _, args := range [][]string{audit, {"fuzz", "--mode", "tools", "--tool", "add_numbers", "--runs", "1", "--quick", "--url", url}} {
		if got := u.run(args...); got.Code != 0 {
			t.Errorf("%s: %+v", args[0], got)
		}
	}
}

func TestAListeningProxyKeepsTheTokenFromOtherPaths(t *testing.T) {
	t.Parallel()
	url, u := practiceWithOAuth(t), user{t, t.TempDir()}
	u.run("login", "--sign-in", "headless", url)
	front := strings.TrimSuffix(u.listen("--url", url, "--sign-in", "never").URL, "/mcp")
	for path, wantToken := range map[string]bool{"/mcp": true, "/mcp/": true, "/other/mcp": false} {
		resp, err := http.Post(front+path, "application/json", strings.NewReader(wire.BuildRequest("1", "ping", "")))
		if err != nil || resp.Body.Close() != nil || wantToken == (resp.StatusCode == http.StatusUnauthorized) {
			t.Errorf("%s: %v, %v", path, resp, err)
		}
	}
}

func TestASecretThatIsLeftInTheEnvironmentStopsNoCommand(t *testing.T) {
	t.Parallel()
	cmd := testkit.Command(t, testkit.Binary(t), "call", "add_numbers", "a=2", "b=3", "--", testkit.Binary(t), "demo", "server")
	cmd.Env = append(cmd.Env, "MCPMITM_CLIENT_SECRET=left-from-a-login")
	if got := testkit.Finish(t, cmd); got.Stdout != "5\n" {
		t.Errorf("%+v", got)
	}
}

func TestTheBrowserVariableNamesTheOpener(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in browser is echo")
	}
	t.Parallel()
	cmd := testkit.Command(t, testkit.Binary(t), "login", practiceWithOAuth(t))
	var stderr testkit.Buffer
	cmd.Env, cmd.Stderr = append(cmd.Env, "BROWSER=echo opening"), &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	opened := regexp.MustCompile(`opening (\S+)\n`)
	testkit.Eventually(t, "the browser", func() bool { return opened.MatchString(stderr.String()) })
	page, err := http.Get(opened.FindStringSubmatch(stderr.String())[1])
	if err != nil || page.Body.Close() != nil || cmd.Wait() != nil {
		t.Errorf("%v: %s", err, stderr.String())
	}
}
