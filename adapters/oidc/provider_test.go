package oidc_test

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/adapters/oidc"
)

var signingKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	return key
})

type claims = map[string]any

// standIn is a provider on loopback, with Microsoft Graph beside it. Its codes are the ID tokens that they stand for.
type standIn struct {
	*httptest.Server
	t        *testing.T
	userInfo claims
	memberOf []string
	// broken has a status for some paths.
	broken map[string]int
}

func newStandIn(t *testing.T) *standIn {
	s := &standIn{t: t, broken: map[string]int{}, userInfo: claims{"sub": "person"}}
	s.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if status := s.broken[r.URL.Path]; status != 0 {
			w.WriteHeader(status)
			return
		}
		assert.NoError(t, json.NewEncoder(w).Encode(s.answer(r)))
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *standIn) answer(r *http.Request) claims {
	switch r.URL.Path {
	case "/keys":
		modulus := base64.RawURLEncoding.EncodeToString(signingKey().N.Bytes())
		return claims{"keys": []claims{{"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": modulus}}}
	case "/token":
		return claims{"access_token": "for-graph", "token_type": "Bearer", "id_token": r.FormValue("code")}
	case "/userinfo":
		return s.userInfo
	case "/v1.0/me/checkMemberGroups":
		var question struct{ GroupIDs []string }
		assert.NoError(s.t, json.NewDecoder(r.Body).Decode(&question))
		assert.LessOrEqual(s.t, len(question.GroupIDs), 20)
		assert.Equal(s.t, "Bearer for-graph", r.Header.Get("Authorization"))
		return claims{"value": slices.DeleteFunc(question.GroupIDs, func(id string) bool { return !slices.Contains(s.memberOf, id) })}
	}
	return claims{
		"issuer": s.URL, "jwks_uri": s.URL + "/keys", "token_endpoint": s.URL + "/token", "authorization_endpoint": s.URL + "/auth",
		"userinfo_endpoint": s.URL + "/userinfo", "msgraph_host": r.Host,
	}
}

func (s *standIn) token(own claims) access.Secret {
	all := claims{"iss": s.URL, "aud": "wakeline", "sub": "person", "nonce": "once", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, own)
	payload, err := json.Marshal(all)
	require.NoError(s.t, err)
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"RS256"}`)) + "." + encode(payload)
	sum := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, signingKey(), crypto.SHA256, sum[:])
	require.NoError(s.t, err)
	return access.Secret(signed + "." + encode(signature))
}

func (s *standIn) gate(settings string) *access.Gate {
	config, err := access.ReadConfig(fmt.Appendf(nil, "oidc: {issuer: %q, clientID: wakeline, %s}", s.URL, settings))
	require.NoError(s.t, err)
	return s.gateOf(config.OIDC)
}

func (s *standIn) gateOf(config *access.OIDC) *access.Gate {
	var neverAsked struct{ access.Cluster }
	gate, err := access.New(access.Options{
		Config: access.Config{OIDC: config}, Provider: oidc.New(*config, s.Client().Transport), Cluster: neverAsked,
	})
	require.NoError(s.t, err)
	return gate
}

// signIn gives the namespaces and accounts that a person gets, as a later request finds them in the session, or what is lacking.
func (s *standIn) signIn(gate *access.Gate, own claims) string {
	identity, err := gate.SignIn(s.t.Context(), access.Flow{Nonce: "once"}, s.token(own))
	if err != nil {
		return "error: " + err.Error()
	}
	if identity.Lack != "" {
		return identity.Lack
	}
	var kept access.Claims
	cookie, err := json.Marshal(identity.Claims)
	require.NoError(s.t, err)
	require.NoError(s.t, json.Unmarshal(cookie, &kept))
	require.Less(s.t, len(cookie), 1000)
	var rights []string
	for _, grant := range gate.Member(kept).Grants {
		rights = append(rights, grant.Namespaces...)
	}
	for _, user := range gate.Member(kept).Users {
		rights = append(rights, user.Name)
	}
	return strings.Join(rights, " ")
}

func TestRightsFollowFromAnyClaim(t *testing.T) {
	s := newStandIn(t)
	gate := s.gate(`rules: [{claim: hd, value: example.com, role: viewer, namespaces: [all]},
		{claim: email, value: Kim@example.com, role: admin, namespaces: [kims]},
		{claim: realm.roles, value: ops, role: admin, namespaces: [ops]}]`)
	const noRoles = `the provider sent no claim "realm.roles"`
	for want, own := range map[string]claims{
		"all kims": {"hd": "example.com", "email": "kim@example.com", "email_verified": true},
		"kims":     {"email": "kim@example.com", "xms_edov": true},
		"all":      {"hd": "example.com", "email": "\u212aim@example.com", "email_verified": true},
		"ops":      {"realm": claims{"roles": []any{nil, "dev", "ops"}}},
		`the provider sent no claim "hd"; the provider has not verified the email; ` + noRoles:    {"email": "kim@example.com"},
		`no rule names a value of the claim "hd"; the provider sent no claim "email"; ` + noRoles: {"hd": "example.org"},
	} {
		assert.Equal(t, want, s.signIn(gate, own))
	}
	s.userInfo = claims{"sub": "person", "hd": "example.com", "email": "kim@example.com"}
	assert.Equal(t, "all", s.signIn(gate, claims{"email": "lee@example.com", "email_verified": true}))
}

func TestAnEmailNamesTheCallerOnlyIfItIsVerified(t *testing.T) {
	s := newStandIn(t)
	const settings = "usernameClaim: email, groups: [{group: g, role: viewer, namespaces: [a]}]"
	person := claims{"email": "kim@example.com", "groups": "g"}
	for range 2 { // The second answer is a cached one.
		_, err := s.gate(settings).Identify(t.Context(), s.token(person))
		require.ErrorIs(t, err, access.ErrUnknown)
		require.ErrorContains(t, err, "has not verified it by email_verified or xms_edov")
	}
	assuming := s.gate(settings + ", assumeEmailVerified: true")
	assert.Equal(t, "a", s.signIn(assuming, person))
	person["xms_edov"] = false
	assert.Contains(t, s.signIn(assuming, person), "has not verified it")
}

func groupID(n int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", n) }

var overage = claims{"_claim_names": claims{"groups": "src1"}, "_claim_sources": claims{"src1": claims{"endpoint": "unused"}}}

func TestGroupsThatDoNotFitATokenAreLookedUp(t *testing.T) {
	s := newStandIn(t)
	var rules, most []string
	for n := range 45 {
		rules = append(rules, fmt.Sprintf("{group: %s, role: viewer, namespaces: [n%d]}", groupID(n), n))
	}
	for n := range 200 {
		most = append(most, groupID(44+n))
	}
	gate := s.gate("groups: [" + strings.Join(rules, ",") + "]")
	assert.Equal(t, "n44", s.signIn(gate, claims{"groups": most}))
	assert.Equal(t, "no rule names one of the groups", s.signIn(gate, overage))
	s.memberOf = slices.Concat(most, []string{groupID(3)})
	assert.Equal(t, "n3 n44", s.signIn(gate, overage))

	bearer, err := gate.Identify(t.Context(), s.token(claims{"hasgroups": true}))
	require.NoError(t, err)
	assert.Contains(t, bearer.Lack, "looked up only at a sign-in")
	s.broken["/v1.0/me/checkMemberGroups"] = http.StatusForbidden
	assert.Contains(t, s.signIn(gate, overage), "lacks Microsoft Graph's permission User.Read")
}

func TestAnOutageIsNoVerdictOnTheCredential(t *testing.T) {
	rule := "groups: [{group: " + groupID(1) + ", role: viewer, namespaces: [a]}]"
	for path, own := range map[string]claims{
		"/.well-known/openid-configuration": overage, "/keys": overage, "/token": overage, "/userinfo": {},
		"/v1.0/me/checkMemberGroups": overage,
	} {
		s := newStandIn(t)
		s.broken[path] = http.StatusBadGateway
		_, err := s.gate(rule).SignIn(t.Context(), access.Flow{Nonce: "once"}, s.token(own))
		require.Error(t, err, path)
		assert.NotErrorIs(t, err, access.ErrUnknown, path)
	}

	s := newStandIn(t)
	gate, token := s.gate(rule), s.token(nil)
	s.broken["/keys"] = http.StatusServiceUnavailable
	_, err := gate.Identify(t.Context(), token)
	require.Error(t, err)
	assert.NotErrorIs(t, err, access.ErrUnknown)
	clear(s.broken)
	_, err = gate.Identify(t.Context(), token)
	require.NoError(t, err, "the outage was remembered")
	_, err = gate.Identify(t.Context(), token[:len(token)-8]+"AAAAAAAA")
	assert.ErrorIs(t, err, access.ErrUnknown)
	s.broken["/token"] = http.StatusBadRequest
	_, err = gate.SignIn(t.Context(), access.Flow{Nonce: "once"}, token)
	assert.ErrorIs(t, err, access.ErrUnknown)
}

func TestArgosRulesChooseOneServiceAccount(t *testing.T) {
	s := newStandIn(t)
	rules := []access.AccountRule{
		{Account: "argo/reader", Expression: `email endsWith "@example.com"`},
		{Account: "argo/hidden", Expression: `'other' in groups`, Precedence: 9},
		{Account: "argo/admin", Expression: `'` + groupID(1) + `' in groups`, Precedence: 1},
	}
	config := &access.OIDC{Issuer: s.URL, ClientID: "wakeline", AssumeEmailVerified: true, Accounts: &access.Accounts{
		Rules:        func(context.Context) ([]access.AccountRule, error) { return rules, nil },
		GroupFilters: []*regexp.Regexp{regexp.MustCompile("^0")},
	}}
	gate := s.gateOf(config)
	s.memberOf = []string{groupID(1)}
	const account = "system:serviceaccount:argo:"
	assert.Equal(t, account+"reader", s.signIn(gate, claims{"email": "kim@example.com", "groups": "other"}))
	assert.Equal(t, account+"admin", s.signIn(gate, claims{"email": "kim@example.com", "groups": s.memberOf}))
	assert.Equal(t, account+"admin", s.signIn(gate, overage))
	assert.Equal(t, "no service account's rbac-rule is true; the provider sent no groups; the provider has not verified the email",
		s.signIn(gate, claims{"email": "kim@example.com", "email_verified": false}))

	rules = append(rules, access.AccountRule{Account: "argo/broken", Expression: "'a' in grops", Precedence: 5})
	assert.Contains(t, s.signIn(s.gateOf(config), overage), "error: the rbac-rule of service account argo/broken: unknown name grops")
}
