package secret

import (
	"encoding/base64"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func sentWith(m *Masker, authorization string) *wire.Token {
	e := &wire.Event{Type: wire.EventHTTPRequest, Header: http.Header{"Authorization": {authorization}}}
	m.Mask(e)
	return e.Token
}

func TestOfAJWTOnlyFourClaimsAreKept(t *testing.T) {
	const claims = `{"iss":"https://as.test","aud":["a","b"],"scp":["x","y"],"exp":1800000000,"sub":"ann","email":"ann@a.test"}`
	jwt := "eyJhbGciOiJIUzI1NiJ9." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2lnbmF0dXJl"
	m := NewMasker()
	issued := &wire.Event{Type: wire.EventHTTPBody, From: wire.Server, Text: `{"access_token":"` + jwt + `"}`}
	m.Mask(issued)
	sentWith(m, "Bearer another-token")
	got := sentWith(m, "bearer "+jwt)
	want := &wire.Token{
		ID: got.ID, Issuer: "https://as.test", Audience: []string{"a", "b"}, Scope: "x y", Expires: time.Unix(1800000000, 0).UTC(),
	}
	if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(issued.Token, want) || !strings.Contains(issued.Text, got.ID) {
		t.Errorf("sent %+v, issued %+v in %s", got, issued.Token, issued.Text)
	}
}

func TestWhichTokensAreJunk(t *testing.T) {
	for token, want := range map[string]bool{
		"undefined": true, "${TOKEN}": true, "not-a-real-token": true, "invalid_token_1": true, "eyJhbGciOiJub25lIn0.e30.": true,
		"test": false, "valid-token": false, "x7junkQ9": false, "eyJhbGciOiJub25lIn0.e30.c2ln": false,
	} {
		if got := sentWith(NewMasker(), "Bearer "+token).Junk; got != want {
			t.Errorf("%s: got %v", token, got)
		}
	}
	for _, other := range []string{"Basic dTpw", "Bearer REDACTED", "Bearer"} {
		if got := sentWith(NewMasker(), other); got != nil {
			t.Errorf("%s: got %+v", other, got)
		}
	}
}
