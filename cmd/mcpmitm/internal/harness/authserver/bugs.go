package authserver

// elsewhere is the address that a bug gives in place of the right one. It is on loopback, where nothing listens.
const elsewhere = "http://127.0.0.1:1/elsewhere"

// Bug is a defect that can be planted in the server.
type Bug struct{ Name, Effect string }

// Bugs lists what can be planted.
var Bugs = []Bug{
	{"metadata-404", "the challenge names resource metadata that is not there"},
	{"no-challenge", "a 401 has no challenge, and there is no resource metadata"},
	{"no-issuer", "the resource metadata names no authorization server"},
	{"wrong-resource", "the resource metadata is that of another URL"},
	{"wrong-issuer", "the authorization server's metadata names another issuer"},
	{"no-pkce", "that metadata does not offer PKCE"},
	{"wrong-audience", "tokens are issued for another audience, and then refused, so signing in loops"},
	{"any-audience", "tokens are issued for another audience, and accepted"},
	{"any-token", "any bearer token is accepted"},
	{"token-500", "a bad token gets 500"},
	{"no-rotation", "a public client's refresh token never changes"},
}
