package authserver

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/mcpmitm/mcpmitm/internal/loopback"
)

const codeLife = time.Minute

var authMethods = []string{"none", "client_secret_basic", "client_secret_post"}

// client is a registered application. A public one has no secret.
type client struct {
	secret    string
	redirects []string
}

// grant is what a code or a refresh token stands for.
type grant struct {
	clientID, user, scope, resource string

	// Of a code only.
	redirect, challenge string
	expires             time.Time
}

func (s *Server) client(id string) (c client, known bool) {
	if id == ClientID {
		return client{secret: ClientSecret}, true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c, known = s.clients[id]
	return c, known
}

// mayRedirectTo allows any port on loopback, as native applications need. The built-in client may use any address there.
func (c client) mayRedirectTo(to *url.URL) bool {
	if c.redirects == nil {
		return isLocal(to)
	}
	return slices.ContainsFunc(c.redirects, func(text string) bool {
		registered, _ := url.Parse(text) // checked at registration
		if isLocal(registered) && registered.Hostname() == to.Hostname() {
			registered.Host = to.Host
		}
		return registered.String() == to.String()
	})
}

func isLocal(u *url.URL) bool { return u.Scheme == "http" && loopback.IsHost(u.Hostname()) }

func (s *Server) register(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Redirects []string `json:"redirect_uris"`
		Method    string   `json:"token_endpoint_auth_method"`
	}
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&asked)
	method := cmp.Or(asked.Method, "client_secret_basic")
	if err != nil || !slices.Contains(authMethods, method) {
		refuse(w, http.StatusBadRequest, "invalid_client_metadata", "the body is not JSON, or names an unknown token_endpoint_auth_method")
		return
	}
	unsafe := func(text string) bool {
		u, err := url.Parse(text)
		return err != nil || u.Scheme != "https" && !isLocal(u)
	}
	if len(asked.Redirects) == 0 || slices.ContainsFunc(asked.Redirects, unsafe) {
		refuse(w, http.StatusBadRequest, "invalid_redirect_uri", "each redirect URI must be https, or http on loopback")
		return
	}
	c := client{redirects: asked.Redirects}
	answer := map[string]any{
		"redirect_uris": c.redirects, "token_endpoint_auth_method": method, "response_types": []string{"code"},
		"grant_types": []string{"authorization_code", "refresh_token"},
	}
	if method != "none" {
		c.secret = rand.Text()
		answer["client_secret"], answer["client_secret_expires_at"] = c.secret, 0
	}
	answer["client_id"] = keep(s, s.clients, c)
	reply(w, http.StatusCreated, answer)
}

// authorize approves at once, in the name of the user that login_hint gives.
func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	asked := r.URL.Query()
	c, known := s.client(asked.Get("client_id"))
	back, err := url.Parse(asked.Get("redirect_uri"))
	if !known || err != nil || !c.mayRedirectTo(back) {
		refuse(w, http.StatusBadRequest, "invalid_request", "the client is unknown, or did not register this redirect_uri")
		return
	}
	answer := back.Query()
	switch {
	case asked.Get("response_type") != "code":
		answer.Set("error", "unsupported_response_type")
	case !s.has("no-pkce") && (asked.Get("code_challenge") == "" || asked.Get("code_challenge_method") != "S256"):
		answer.Set("error", "invalid_request")
		answer.Set("error_description", "PKCE with S256 is required")
	default:
		answer.Set("code", keep(s, s.codes, grant{
			clientID: asked.Get("client_id"), user: cmp.Or(asked.Get("login_hint"), "user"), scope: cmp.Or(asked.Get("scope"), Scope),
			resource: asked.Get("resource"), redirect: asked.Get("redirect_uri"), challenge: asked.Get("code_challenge"),
			expires: time.Now().Add(codeLife),
		}))
	}
	if asked.Has("state") {
		answer.Set("state", asked.Get("state"))
	}
	answer.Set("iss", origin(r))
	back.RawQuery = answer.Encode()
	w.Header().Set("Location", back.String())
	w.WriteHeader(http.StatusFound)
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	id, secret, basic := r.BasicAuth()
	if !basic {
		id, secret = r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	}
	c, known := s.client(id)
	if !known || secret != c.secret {
		w.Header().Set("WWW-Authenticate", `Basic realm="token"`)
		refuse(w, http.StatusUnauthorized, "invalid_client", "the client is unknown, or its secret is wrong")
		return
	}
	g, refreshToken, refused := s.redeem(r, id, c)
	if refused != nil {
		refuse(w, http.StatusBadRequest, refused.code, refused.description)
		return
	}
	g.resource = cmp.Or(g.resource, r.PostFormValue("resource"))
	answer := map[string]any{
		"access_token": s.issue(r, g), "token_type": "Bearer", "expires_in": int(s.tokenLife().Seconds()), "scope": g.scope,
	}
	if refreshToken != "" {
		answer["refresh_token"] = refreshToken
	}
	reply(w, http.StatusOK, answer)
}

// refusal is why a grant was refused, as an OAuth error.
type refusal struct{ code, description string }

// redeem returns the grant that a token request is entitled to, and the refresh token that goes with it.
func (s *Server) redeem(r *http.Request, id string, c client) (g grant, refreshToken string, refused *refusal) {
	switch r.PostFormValue("grant_type") {
	case "authorization_code":
		g = s.take(s.codes, r.PostFormValue("code"), true)
		proven := g.challenge == "" || g.challenge == oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier"))
		sameRedirect := cmp.Or(r.PostFormValue("redirect_uri"), g.redirect) == g.redirect
		if g.clientID != id || time.Now().After(g.expires) || !proven || !sameRedirect {
			return g, "", &refusal{"invalid_grant", "the code is unknown, used or too old, or its verifier or redirect_uri is wrong"}
		}
	case "refresh_token":
		rotates := c.secret == "" && !s.has("no-rotation")
		g = s.take(s.refresh, r.PostFormValue("refresh_token"), rotates)
		if g.clientID != id {
			return g, "", &refusal{"invalid_grant", "the refresh token is unknown, or has been used"}
		}
		if !rotates {
			return g, r.PostFormValue("refresh_token"), nil
		}
	case "client_credentials":
		if c.secret == "" {
			return g, "", &refusal{"unauthorized_client", "a public client has no credentials"}
		}
		return grant{clientID: id, user: id, scope: cmp.Or(r.PostFormValue("scope"), Scope)}, "", nil
	default:
		return g, "", &refusal{"unsupported_grant_type", "use authorization_code, refresh_token or client_credentials"}
	}
	return g, keep(s, s.refresh, g), nil
}

// take returns the grant with a name, or the zero one. If once is set, the name cannot be used again.
func (s *Server) take(table map[string]grant, name string, once bool) grant {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := table[name]
	if once {
		delete(table, name)
	}
	return g
}
