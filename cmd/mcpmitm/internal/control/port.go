package control

import (
	"encoding/json"
	"net/http"
	"os"
	"runtime"
	"strings"
)

const portSuffix = ".port"

// portFile stands in for a socket on Windows, not all of whose versions have Unix sockets. Anyone on the machine can reach
// the port, a web page included, but only the user can read the token.
type portFile struct {
	Address string `json:"address"`
	Token   string `json:"token"`
}

// isLivePort removes the port file of a dead proxy. A running one holds its file open, and Windows removes no open file.
// Trying the port would not tell, since another program may have it by now.
func isLivePort(path string) bool {
	return runtime.GOOS == "windows" && strings.HasSuffix(path, portSuffix) && os.Remove(path) != nil
}

func sendToPort(path string, request *http.Request) (*http.Response, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var port portFile
	if err := json.Unmarshal(text, &port); err != nil {
		return nil, err
	}
	request.URL.Host = port.Address
	request.Header.Set("Authorization", "Bearer "+port.Token)
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
}
