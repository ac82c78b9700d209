package signin

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/atomicfile"
)

const format = "mcpmitm-token/1"

// grant is a sign-in to one server at one issuer, as its file has it. It does not change once it is in use.
type grant struct {
	Format        string       `json:"format"`
	Server        string       `json:"server"`
	Resource      string       `json:"resource"`
	Issuer        string       `json:"issuer"`
	TokenEndpoint string       `json:"token_endpoint"`
	Zone          zone         `json:"zone"` // of the server, for a refresh that comes before any challenge
	Client        registration `json:"client"`
	Headless      bool         `json:"headless,omitempty"`

	Asked        []string  `json:"asked_scopes,omitempty"`
	Scope        string    `json:"scope,omitempty"`
	AccessToken  string    `json:"access_token"`
	RefreshToken string    `json:"refresh_token,omitempty"`
	Issued       time.Time `json:"issued"`
	Expires      time.Time `json:"expires,omitzero"`
	Renewed      bool      `json:"renewed,omitempty"` // the access token is not the sign-in's first
}

// registration is how an issuer knows mcpmitm.
type registration struct {
	ID          string `json:"client_id"`
	Secret      string `json:"client_secret,omitempty"`
	Method      string `json:"token_endpoint_auth_method"`
	RedirectURI string `json:"redirect_uri,omitempty"`
	Dynamic     bool   `json:"dynamic,omitempty"`
	ActsAlone   bool   `json:"client_credentials,omitempty"` // it signs in with no user
}

func (g *grant) renews() bool { return g.RefreshToken != "" || g.Client.ActsAlone }

// isStale reports whether the access token has under a tenth of its life left.
func (g *grant) isStale() bool {
	return !g.Expires.IsZero() && time.Until(g.Expires) < g.Expires.Sub(g.Issued)/10
}

// askedFor reports whether the sign-in asked for all these scopes, whatever it was granted.
func (g *grant) askedFor(scopes []string) bool { return len(union(g.Asked, scopes)) == len(g.Asked) }

// hasTokensOf takes nil on either side.
func (g *grant) hasTokensOf(other *grant) bool {
	if g == nil || other == nil {
		return g == other
	}
	return g.AccessToken == other.AccessToken && g.RefreshToken == other.RefreshToken
}

func (g *grant) token() string {
	if g == nil {
		return ""
	}
	return g.AccessToken
}

// store is the files of one server, which are named after it and after their issuers.
type store struct{ dir, prefix string }

func newStore(dir string, server *url.URL) store {
	u := *server
	u.Path, u.RawPath = strings.TrimSuffix(u.Path, "/"), ""
	return store{dir, shortHash(u.String()) + "-"}
}

func shortHash(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

func (s store) path(issuer string) string {
	return filepath.Join(s.dir, s.prefix+shortHash(issuer)+".json")
}

func (s store) files() (paths []string, err error) {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, s.prefix) && strings.HasSuffix(name, ".json") {
			paths = append(paths, filepath.Join(s.dir, name))
		}
	}
	return paths, err
}

// lock keeps other processes from replacing the server's grants.
func (s store) lock() (unlock func(), err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	return lockedfile.MutexAt(filepath.Join(s.dir, s.prefix+"lock")).Lock()
}

// lockForWriting fails if no file can be made, since a token that cannot be stored would be lost.
func (s store) lockForWriting() (unlock func(), err error) {
	unlock, err = s.lock()
	if err != nil {
		return nil, err
	}
	trial, err := atomicfile.Create(s.path(""))
	if err != nil {
		unlock()
		return nil, err
	}
	trial.Discard()
	return unlock, nil
}

// load returns the newest grant, or nil.
func (s store) load() (newest *grant, err error) {
	paths, err := s.files()
	for _, path := range paths {
		g := new(grant)
		text, readErr := os.ReadFile(path)
		switch {
		case readErr != nil:
			err = readErr
		case json.Unmarshal(text, g) != nil || g.Format != format || g.AccessToken == "":
			err = fmt.Errorf("%s is damaged, or from a newer mcpmitm; mcpmitm login replaces it", path)
		case newest == nil || g.Issued.After(newest.Issued):
			newest = g
		}
	}
	return newest, err
}

// save needs the lock.
func (s store) save(g grant) error {
	g.Format = format
	file, err := atomicfile.Create(s.path(g.Issuer))
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := errors.Join(file.Chmod(0o600), json.NewEncoder(file).Encode(g), file.Sync()); err != nil {
		return err
	}
	return file.Commit()
}

func (s store) remove() (removed int, err error) {
	if paths, err := s.files(); len(paths) == 0 {
		return 0, err
	}
	unlock, err := s.lock()
	if err != nil {
		return 0, err
	}
	defer unlock()
	paths, err := s.files()
	for _, path := range paths {
		err = errors.Join(err, os.Remove(path))
	}
	return len(paths), err
}
