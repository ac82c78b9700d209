package secret

import (
	"regexp"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func maskedBody(m *Masker, text string) string {
	e := wire.Event{Type: wire.EventHTTPBody, Text: text}
	m.Mask(&e)
	return e.Text
}

func TestBodiesLoseOnlyTheirSecrets(t *testing.T) {
	for in, want := range map[string]string{
		"code=abc&code_verifier=def&client_secret=a%2Bb&scope=x+y\n":     "code=█&code_verifier=█&client_secret=█&scope=x+y\n",
		"user=me&password=two words":                                     "user=me&password=█",
		`{"client_id":"app","client_secret":"s","token_endpoint":"/t"}`:  `{"client_id":"app","client_secret":"█","token_endpoint":"/t"}`,
		`{"code":"abc","state":"s"}`:                                     `{"code":"█","state":"s"}`,
		`{"id_token":"abc","access_token":"cut sh`:                       `{"id_token":"█","access_token":"█`,
		`<a href="http://h/cb?state=s&amp;code=abc">Found</a>`:           `<a href="http://h/cb?state=s&amp;code=REDACTED">Found</a>`,
		`{"code":"invalid_token","error_description":"token: too old"}`:  "",
		`{"grant_types_supported":["refresh_token"],"jwks_uri":"/keys"}`: "",
		"invalid token: expired":                                         "",
	} {
		if want == "" {
			want = in
		}
		if got := plain(maskedBody(NewMasker(), in)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestATokenIsKnownAgainWhenItComesBack(t *testing.T) {
	m, placeholder := NewMasker(), regexp.MustCompile(Placeholder)
	issued := placeholder.FindString(maskedBody(m, `{"refresh_token":"made/up-0001"}`))
	returned := placeholder.FindString(maskedBody(m, "refresh_token=made%2Fup-0001"))
	other := placeholder.FindString(maskedBody(m, "refresh_token=made%2Fup-0002"))
	if issued == "" || issued != returned || issued == other {
		t.Errorf("issued %q, returned %q, other %q", issued, returned, other)
	}
}

func TestAPathRuleLetsNoCutMessageThrough(t *testing.T) {
	r, _ := NewRedactor([]string{"params.arguments.pin"})
	e := r.Event(&wire.Event{Type: wire.EventHTTPBody, Text: `{"params":{"arguments":{"pin":"4711","note":"cut sh`})
	if e.Text != hidden {
		t.Errorf("got %s", e.Text)
	}
}

func TestNoByteOfASecretShowsAtTheCutOfABody(t *testing.T) {
	const given, issued = "QZ7/made up+secret&0001", "ghp_madeUp0001madeUp0002madeUp0003"
	secrets := NewSet()
	secrets.Add(given)
	m := secrets.NewMasker()
	for n := 1; n <= len(given); n++ {
		if got := maskedBody(m, "<p>refused"+given[:n]+"…"); strings.Contains(got, "Q") || !strings.HasSuffix(got, "…") {
			t.Errorf("after %d bytes: %s", n, got)
		}
	}
	for n := 12; n <= len(issued); n++ {
		if got := maskedBody(m, "<p>refused "+issued[:n]+"…"); strings.Contains(got, "made") {
			t.Errorf("after %d bytes: %s", n, got)
		}
	}
	if got := maskedBody(m, "<p>QZ7/made up+secret&amp;0001</p>"); plain(got) != "<p>█</p>" {
		t.Errorf("in a page: %s", got)
	}
	if got := maskedBody(m, "<p>the gateway timed ou…"); got != "<p>the gateway timed ou…" {
		t.Errorf("plain words: %s", got)
	}
}

func TestSecretsAreFoundInMarkupAndBelowTheirNames(t *testing.T) {
	for _, shape := range []string{
		`<OAuth><token_type>bearer</token_type><access_token>█</access_token></OAuth>`,
		`<form><input name="code" type="hidden" value="█"/><input name="state" value="state-0001"></form><code>npm-0001</code>`,
		`{"tokens":["█"],"credentials":{"value":"█","issuer":"issuer-0001"},"scopes":["scope-0001"]}`,
	} {
		if got := plain(maskedBody(NewMasker(), strings.ReplaceAll(shape, "█", "madeUp0001"))); got != shape {
			t.Errorf("got  %s\nwant %s", got, shape)
		}
	}
	if got := maskedBody(NewMasker(), `{"next":"http:\/\/h\/cb?state=s\u0026code=madeUp0001"}`); strings.Contains(got, "madeUp") {
		t.Errorf("got %s", got)
	}
}
