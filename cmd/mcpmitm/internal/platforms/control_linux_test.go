package platforms

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func testCtl(t *testing.T, d desk) {
	proxy := testkit.Start(t, d.mcpmitm(onPractice("--name", "sums", "--listen", "0")...))
	d.expect(0, "sums", "ctl", "ls")
	d.expect(0, "", "ctl", "add", "error tool=add_numbers")
	d.expect(1, "", "call", "add_numbers", "a=1", "b=2", "--url", proxy.URL)
	d.expect(0, "error tool=add_numbers", "ctl", "faults")

	files, _ := filepath.Glob(d.path("state/control/*"))
	if len(files) != 1 {
		t.Fatalf("the proxy's files are %q", files)
	}
	checkPrivate(t, files[0])

	_ = proxy.Cmd.Process.Kill()
	testkit.Eventually(t, "a dead proxy's file to be removed", func() bool {
		d.expect(0, "", "ctl", "ls")
		_, err := os.Stat(files[0])
		return err != nil
	})
	d.expect(2, "no proxy is running", "ctl", "faults")
}

// checkPrivate demands that the port serves only those who can read its file, and that only the user can.
func checkPrivate(t *testing.T, portFile string) {
	info, err := os.Stat(portFile)
	if err != nil {
		t.Fatal(err)
	}
	if info.Mode().Perm()&0o007 != 0 { // Wine turns an access list into a mode, and counts the user's group as the user
		t.Errorf("others can read the token: %v", info.Mode())
	}
	var port struct{ Address, Token string }
	decode(t, testkit.ReadFile(t, portFile), &port)
	for token, want := range map[string]int{port.Token: http.StatusOK, "": http.StatusUnauthorized, "guess": http.StatusUnauthorized} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+port.Address+"/faults", nil)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("the token %q got %s", token, response.Status)
		}
	}
}
