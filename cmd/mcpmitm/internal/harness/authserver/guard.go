package authserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/mcpmitm/mcpmitm/internal/oauth"
)

// claims are those of an access token.
type claims struct {
	jwt.RegisteredClaims
	Scope string `json:"scope"`
}

type userKey struct{}

// User returns who has signed in, for a request that the server has let through, or else "". It stays the same when a token
// is refreshed.
func User(r *http.Request) string {
	user, _ := r.Context().Value(userKey{}).(string)
	return user
}

func (s *Server) tokenLife() time.Duration { return cmp.Or(s.TokenLife, DefaultTokenLife) }

func (s *Server) issue(r *http.Request, g grant) string {
	audience := cmp.Or(g.resource, origin(r))
	if s.has("wrong-audience") || s.has("any-audience") {
		audience = elsewhere
	}
	// An expiry is in whole seconds, and is rounded up so that a token lasts for as long as expires_in promises.
	expires := time.Now().Add(s.tokenLife() + time.Second)
	token := jwt.NewWithClaims(jwt.SigningMethodHS256, claims{Scope: g.scope, RegisteredClaims: jwt.RegisteredClaims{
		Issuer: origin(r), Subject: g.user, Audience: jwt.ClaimStrings{audience}, ExpiresAt: jwt.NewNumericDate(expires), ID: rand.Text(),
	}})
	signed, _ := token.SignedString(s.key) // HMAC fails only for a key of another type
	return signed
}

// read returns the claims of a token that this server issued for its own origin, and that has not expired.
func (s *Server) read(r *http.Request, token string) (c claims, err error) {
	_, err = jwt.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) { return s.key, nil }, jwt.WithValidMethods([]string{"HS256"}))
	isHere := func(audience string) bool { return strings.HasPrefix(audience+"/", origin(r)+"/") }
	if err == nil && !s.has("any-audience") && !slices.ContainsFunc(c.Audience, isHere) {
		err = jwt.ErrTokenInvalidAudience
	}
	return c, err
}

func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			s.challenge(w, r, http.StatusUnauthorized, "", "sign in first")
			return
		}
		c, err := s.read(r, token)
		switch {
		case err != nil && s.has("any-token"):
			c.Subject = "anyone"
		case err != nil && s.has("token-500"):
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		case err != nil:
			s.challenge(w, r, http.StatusUnauthorized, "invalid_token", err.Error())
			return
		case !slices.Contains(strings.Fields(c.Scope), Scope):
			s.challenge(w, r, http.StatusForbidden, "insufficient_scope", "the token lacks the scope "+Scope)
			return
		}
		r = r.Clone(context.WithValue(r.Context(), userKey{}, c.Subject))
		r.Header.Del("Authorization")
		next.ServeHTTP(w, r)
	})
}

// challenge refuses a request. The code is empty for one that had no token at all.
func (s *Server) challenge(w http.ResponseWriter, r *http.Request, status int, code, description string) {
	metadata := origin(r) + oauth.ResourceMetadataPath + strings.TrimSuffix(r.URL.EscapedPath(), "/")
	header := fmt.Sprintf("Bearer resource_metadata=%q, scope=%q", metadata, Scope)
	if code != "" {
		header += fmt.Sprintf(", error=%q", code)
	}
	if !s.has("no-challenge") {
		w.Header().Set("WWW-Authenticate", header)
	}
	refuse(w, status, cmp.Or(code, "unauthorized"), description)
}
