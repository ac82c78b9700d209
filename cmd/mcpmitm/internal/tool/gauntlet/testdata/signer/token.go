package main

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
)

// reply has the members of every JSON body of a sign-in.
type reply struct {
	Issuers       []string `json:"authorization_servers"`
	Authorization string   `json:"authorization_endpoint"`
	Token         string   `json:"token_endpoint"`
	Registration  string   `json:"registration_endpoint"`
	ClientID      string   `json:"client_id"`
	Access        string   `json:"access_token"`
	Refresh       string   `json:"refresh_token"`
}

var (
	replacing sync.Mutex // held for a whole refresh or sign-in
	guard     sync.Mutex // of known
	known     reply
)

func currentToken() string { return snapshot().Access }

func snapshot() reply {
	guard.Lock()
	defer guard.Unlock()
	return known
}

func replaceToken(used string, refusal *http.Response) error {
	if bug != "races" {
		replacing.Lock()
		defer replacing.Unlock()
	}
	if currentToken() != used && bug != "refreshes-in-turn" && bug != "signs-in-for-each" {
		return nil
	}
	param := func(name string) string {
		return regexp.MustCompile(name + `="([^"]*)"`).FindStringSubmatch(refusal.Header.Get("WWW-Authenticate"))[1]
	}
	if err := ask(param("resource_metadata"), "", ""); err != nil {
		return err
	}
	held := snapshot()
	refreshHelps := refusal.StatusCode == 401 || bug == "refreshes-for-scope"
	if held.Refresh != "" && refreshHelps && !strings.HasPrefix(bug, "signs-in") {
		err := redeem(url.Values{"grant_type": {"refresh_token"}, "refresh_token": {held.Refresh}})
		if err == nil {
			return nil
		}
	}
	return signIn(param("scope"))
}

func signIn(scope string) error {
	callback, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer callback.Close()
	back, verifier := "http://"+callback.Addr().String()+"/", rand.Text()+rand.Text()
	err = ask(snapshot().Issuers[0]+"/.well-known/oauth-authorization-server", "", "")
	if err == nil && snapshot().ClientID == "" {
		const rest = `"],"token_endpoint_auth_method":"none","application_type":"native"}`
		err = ask(snapshot().Registration, "application/json", `{"redirect_uris":["`+back+rest)
	}
	if err != nil {
		return err
	}
	codes := make(chan string, 1)
	go http.Serve(callback, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { codes <- r.FormValue("code") }))
	digest := sha256.Sum256([]byte(verifier))
	page := snapshot().Authorization + "?" + url.Values{
		"response_type": {"code"}, "client_id": {snapshot().ClientID}, "redirect_uri": {back}, "scope": {scope}, "resource": {server},
		"code_challenge": {base64.RawURLEncoding.EncodeToString(digest[:])}, "code_challenge_method": {"S256"},
	}.Encode()
	if bug == "has-no-browser" {
		return errors.New("open this page")
	}
	if err := exec.Command(os.Getenv("BROWSER"), page).Run(); err != nil {
		return err
	}
	return redeem(url.Values{"grant_type": {"authorization_code"}, "code": {<-codes}, "code_verifier": {verifier}, "redirect_uri": {back}})
}

func redeem(form url.Values) error {
	form.Set("client_id", snapshot().ClientID)
	form.Set("resource", server)
	return ask(snapshot().Token, "application/x-www-form-urlencoded", form.Encode())
}

// ask makes a request of a sign-in, and adds its reply to what is known.
func ask(address, contentType, body string) error {
	r, err := http.NewRequest("GET", address, strings.NewReader(body))
	if err != nil {
		return err
	}
	if body != "" {
		r.Method = "POST"
		r.Header.Set("Content-Type", contentType)
	} else if bug == "token-on-all" && currentToken() != "" {
		r.Header.Set("Authorization", "Bearer "+currentToken())
	}
	resp, err := web.Do(r)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= 300 {
		return errors.New(resp.Status)
	}
	guard.Lock()
	defer guard.Unlock()
	return json.NewDecoder(resp.Body).Decode(&known)
}
