package local

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/tests/harness"
)

// cookieClient keeps cookies as a browser does, and follows redirects only when it is told to.
type cookieClient struct {
	t *testing.T
	*http.Client
}

func newCookieClient(t *testing.T, transport http.RoundTripper) cookieClient {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	return cookieClient{t, &http.Client{Jar: jar, Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
}

type fetched struct {
	harness.Response
	body, location string
}

// send takes headers as names and values in turn.
func (c cookieClient) send(method, address, body string, headers ...string) fetched {
	request, err := http.NewRequestWithContext(c.t.Context(), method, address, strings.NewReader(body))
	require.NoError(c.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := c.Do(request)
	require.NoError(c.t, err)
	read, err := io.ReadAll(response.Body)
	require.NoError(c.t, errors.Join(err, response.Body.Close()))
	got := fetched{Response: harness.Response{Status: response.StatusCode, Header: response.Header}, body: string(read)}
	if location, err := response.Location(); err == nil {
		got.location = location.String()
	}
	return got
}

func (c cookieClient) get(address string) fetched { return c.send(http.MethodGet, address, "") }

func TestATokenOrTheLinkGivesASessionThatOtherSitesCannotUse(t *testing.T) {
	accessFile := writeFile(t, "access.yaml", teams)
	m := startDev(t, "--log-level", "debug", "--access-file", accessFile, "--base-path", "/base/")
	site, person := m.Client.Server+"/base", newCookieClient(t, nil)
	userinfo := site + "/api/v1/userinfo"
	assert.Equal(t, site+"/signin?next=%2Fbase%2Fapi%2Fv1%2Fuserinfo", person.send(http.MethodGet, userinfo, "", "Accept", "text/html").location)
	assert.Equal(t, site+"/signin?error=token", person.send(http.MethodPost, site+"/signin/token", "token=wrong").location)
	assert.Equal(t, http.StatusForbidden, person.send(http.MethodPost, site+"/signin/token", "token="+ourAdmin, "Sec-Fetch-Site", "cross-site").Status)

	signedIn := person.send(http.MethodPost, site+"/signin/token", "next=//other.example&token="+ourAdmin)
	assert.Equal(t, site+"/", signedIn.location)
	assert.Regexp(t, `; Path=/base; Max-Age=\d+; HttpOnly; SameSite=Lax$`, signedIn.Header.Get("Set-Cookie"))
	assert.NotContains(t, signedIn.Header.Get("Set-Cookie"), ourAdmin)
	assert.Equal(t, http.StatusForbidden, person.get(site+"/api/v1/workflows/theirs").Status)
	for from, status := range map[string]int{"same-origin": http.StatusOK, "same-site": http.StatusForbidden, "cross-site": http.StatusForbidden} {
		assert.Equal(t, status, person.send(http.MethodPost, site+"/api/v1/events/ours/", "{}", "Sec-Fetch-Site", from).Status, from)
	}

	printed := regexp.MustCompile(`http\S+code=\w+`)
	harness.Eventually(t, "the link is printed", func() bool { return printed.MatchString(m.Log()) })
	link, developer := printed.FindString(m.Log()), newCookieClient(t, nil)
	assert.Equal(t, site+"/", developer.get(link).location)
	assert.Equal(t, site+"/signin?error=link", newCookieClient(t, nil).get(link).location, "it is good once")
	assert.Equal(t, 1, strings.Count(m.Log(), link[strings.Index(link, "=")+1:]))
	assert.NotContains(t, m.Log(), ourAdmin)

	m.Stop()
	require.NoError(t, os.WriteFile(accessFile, nil, 0o600))
	m.Restart()
	assert.Equal(t, http.StatusUnauthorized, person.get(userinfo).Status, "a session ends with its token")
	assert.JSONEq(t, `{"subject": "admin"}`, developer.get(userinfo).body, "any process of the installation takes the cookie")
	assert.Equal(t, site+"/signin", developer.send(http.MethodPost, site+"/signout", "").location)
	assert.Equal(t, http.StatusUnauthorized, developer.get(userinfo).Status)
}

const clientSecret = "the-clients-own-secret"

const providerScript = "testdata/oidc-provider.mjs"

// throughProvider fills in the provider's own forms, and gives the URL that it sends the browser back to.
func (c cookieClient) throughProvider(address, name string) string {
	for range 10 {
		if strings.Contains(address, "/oauth2/callback?") {
			return address
		}
		page := c.get(address)
		if prompt := regexp.MustCompile(`name="prompt" value="(\w+)"`).FindStringSubmatch(page.body); prompt != nil {
			page = c.send(http.MethodPost, address, "password=any&prompt="+prompt[1]+"&login="+name)
		}
		address = page.location
		require.NotEmpty(c.t, address, page.body)
	}
	require.FailNow(c.t, "the provider never sent the browser back")
	return ""
}

func withProvider(t *testing.T, issuer string) string {
	return writeFile(t, "access.yaml", fmt.Sprintf(
		"oidc: {issuer: %q, clientID: wakeline, clientSecret: %s, groups: [{group: builder, role: submitter, namespaces: [ours]}]}", issuer, clientSecret))
}

func TestPeopleSignInByOIDCBehindAnIngressThatStripsItsPrefix(t *testing.T) {
	m, port := newMachine(t), harness.FreePort(t)
	ingress := httptest.NewTLSServer(http.StripPrefix("/base", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", port)})
		r.SetXForwarded()
		r.Out.Host = r.In.Host
	}}))
	defer ingress.Close()
	site := ingress.URL + "/base"
	m.Server = harness.Start(t, port, "ours", "dev", "--data-dir", m.dataDir, "--listen", fmt.Sprint("127.0.0.1:", port), "--log-level", "debug",
		"--base-path", "/base", "--access-file", withProvider(t, harness.StartProvider(t, providerScript, false, site+"/oauth2/callback")))
	begin := func(name string) (cookieClient, string) {
		person := newCookieClient(t, ingress.Client().Transport)
		return person, person.throughProvider(site+"/signin/oidc?next=/base/somewhere", name)
	}

	person, callback := begin("builder")
	other, othersCallback := begin("stranger")
	assert.Contains(t, other.get(callback).location, "/signin?error=oidc", "the state is another browser's")
	refused := other.get(othersCallback).location
	assert.Contains(t, refused, "/signin?error=forbidden", "no group gives any right")
	assert.Contains(t, other.get(refused).body, "no rule names a value of the claim")
	assert.NotContains(t, other.get(site+"/signin?error=forbidden&why=call+this+number").body, "Tell the operator")
	signedIn := person.get(callback)
	require.Equal(t, site+"/somewhere", signedIn.location)
	assert.Regexp(t, `wakeline-session=\S+; Path=/base; Max-Age=\d+; HttpOnly; Secure`, signedIn.Header["Set-Cookie"])
	assert.Contains(t, person.get(callback).location, "/signin?error=oidc", "a flow ends once")
	assert.Contains(t, person.get(site+"/api/v1/userinfo").body, `"subject":"builder","groups":["builder"],"email":"builder@example.com","emailVerified":true`)
	assert.Equal(t, http.StatusOK, person.get(site+"/api/v1/workflows/ours").Status)
	assert.Equal(t, http.StatusForbidden, person.get(site+"/api/v1/workflows/theirs").Status)
	assert.NotContains(t, m.Log(), clientSecret)
	assert.NotContains(t, m.Log(), codeIn(t, callback))
}

func codeIn(t *testing.T, callback string) string {
	parsed, err := url.Parse(callback)
	require.NoError(t, err)
	return parsed.Query().Get("code")
}

func TestAnOIDCBearerTokenHasItsGroupsRights(t *testing.T) {
	const redirect = "https://cli.example/oauth2/callback"
	issuer := harness.StartProvider(t, providerScript, true, redirect)
	m := startDev(t, "--access-file", withProvider(t, issuer))
	config := oauth2.Config{
		ClientID: "wakeline", ClientSecret: clientSecret, RedirectURL: redirect, Scopes: []string{"openid", "email", "groups"},
		Endpoint: oauth2.Endpoint{AuthURL: issuer + "/auth", TokenURL: issuer + "/token"},
	}
	verifier := oauth2.GenerateVerifier()
	callback := newCookieClient(t, nil).throughProvider(config.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier)), "builder")
	tokens, err := config.Exchange(t.Context(), codeIn(t, callback), oauth2.VerifierOption(verifier))
	require.NoError(t, err)
	token := tokens.Extra("id_token").(string)

	builder := m.As(token, "ours")
	labels := builder.Apply(onePod("run", "", "true")).Metadata.Labels
	assert.Equal(t, []string{"builder", "builder.at.example.com"}, []string{labels[spec.LabelCreator], labels[spec.LabelCreator+"-email"]})
	_, history := builder.Finish("run")
	assert.Equal(t, "oidc:builder", history[0].Actor)
	_, err = m.As(token, "theirs").List(t.Context(), workflows, nil)
	assert.ErrorContains(t, err, "Permission denied")
	_, err = m.As(token[:len(token)-8]+"AAAAAAAA", "ours").List(t.Context(), workflows, nil)
	assert.ErrorContains(t, err, "a valid token is required")
}
