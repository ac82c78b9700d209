// Package authserver is the practice authorization server. It stands in front of an MCP server on the same origin, approves
// every sign-in at once, and keeps every rule unless a bug is planted in it. It protects nothing: anyone can sign in.
package authserver

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/oauth"
)

// The client that is registered from the start, and the scope that the MCP server needs.
const (
	ClientID     = "practice"
	ClientSecret = "practice-secret"
	Scope        = "mcp"
)

// DefaultTokenLife is how long an access token lasts.
const DefaultTokenLife = time.Hour

const (
	maxKept = 10_000 // clients, codes and refresh tokens, of each
	maxBody = 64 << 10
)

// Options says how a server behaves.
type Options struct {
	Bugs      []string      // names from Bugs
	TokenLife time.Duration // of an access token
}

// Server is the authorization server, and the guard of the MCP server behind it. Its origin is the Host of each request.
type Server struct {
	Options
	routes *http.ServeMux
	key    []byte // signs access tokens

	mu      sync.Mutex
	clients map[string]client
	codes   map[string]grant
	refresh map[string]grant
}

// New puts a server in front of next, which gets only requests with a good token, and gets them without it. See [User].
func New(next http.Handler, o Options) *Server {
	s := &Server{
		Options: o, routes: http.NewServeMux(), key: []byte(rand.Text()),
		clients: map[string]client{}, codes: map[string]grant{}, refresh: map[string]grant{},
	}
	s.routes.HandleFunc("GET "+oauth.ResourceMetadataPath, s.resourceMetadata)
	s.routes.HandleFunc("GET "+oauth.ResourceMetadataPath+"/", s.resourceMetadata)
	s.routes.HandleFunc("GET "+oauth.ServerMetadataPath, s.serverMetadata)
	s.routes.Handle("/.well-known/", http.NotFoundHandler())
	s.routes.HandleFunc("POST /register", s.register)
	s.routes.HandleFunc("GET /authorize", s.authorize)
	s.routes.HandleFunc("POST /token", s.token)
	s.routes.Handle("/", s.guard(next))
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.routes.ServeHTTP(w, r) }

func (s *Server) has(bug string) bool { return slices.Contains(s.Bugs, bug) }

func origin(r *http.Request) string { return "http://" + r.Host }

func (s *Server) resourceMetadata(w http.ResponseWriter, r *http.Request) {
	if s.has("metadata-404") || s.has("no-challenge") {
		http.NotFound(w, r)
		return
	}
	resource := origin(r) + r.URL.EscapedPath()[len(oauth.ResourceMetadataPath):]
	if s.has("wrong-resource") {
		resource = elsewhere
	}
	issuers := []string{origin(r)}
	if s.has("no-issuer") {
		issuers = []string{}
	}
	reply(w, http.StatusOK, map[string]any{
		"resource": resource, "authorization_servers": issuers, "scopes_supported": []string{Scope},
		"bearer_methods_supported": []string{"header"},
	})
}

func (s *Server) serverMetadata(w http.ResponseWriter, r *http.Request) {
	metadata := map[string]any{
		"issuer":                 origin(r),
		"authorization_endpoint": origin(r) + "/authorize",
		"token_endpoint":         origin(r) + "/token",
		"registration_endpoint":  origin(r) + "/register",

		"scopes_supported":                      []string{Scope},
		"response_types_supported":              []string{"code"},
		"grant_types_supported":                 []string{"authorization_code", "refresh_token", "client_credentials"},
		"token_endpoint_auth_methods_supported": authMethods,
		"code_challenge_methods_supported":      []string{"S256"},

		"authorization_response_iss_parameter_supported": true,
	}
	if s.has("wrong-issuer") {
		metadata["issuer"] = elsewhere
	}
	if s.has("no-pkce") {
		delete(metadata, "code_challenge_methods_supported")
	}
	reply(w, http.StatusOK, metadata)
}

func reply(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a client that has gone needs no reply
}

func refuse(w http.ResponseWriter, status int, code, description string) {
	reply(w, status, map[string]any{"error": code, "error_description": description})
}

// keep stores a value under a new secret name. A full table loses any one entry.
func keep[T any](s *Server, table map[string]T, value T) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range table {
		if len(table) < maxKept {
			break
		}
		delete(table, name)
	}
	name := rand.Text()
	table[name] = value
	return name
}
