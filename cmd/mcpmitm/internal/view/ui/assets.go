package ui

import (
	"embed"
	"net/http"
	"path"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/diagram"
)

//go:embed assets
var assets embed.FS

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	// The system's table of types is not asked, since on Windows it often calls scripts plain text.
	contentType := map[string]string{".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}[path.Ext(name)]
	content, err := assets.ReadFile("assets/" + name)
	if name == "diagram.css" {
		content, err = []byte(diagram.Theme+diagram.CSS), nil
	}
	if err != nil || contentType == "" {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", contentType+"; charset=utf-8")
	_, _ = w.Write(content) // the browser has gone
}
