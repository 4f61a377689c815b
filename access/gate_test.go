package access

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// outside is a cluster and a provider that note what they are asked.
type outside struct {
	Provider
	asked   []string
	allowed bool
	err     error
	expires time.Time
}

func (o *outside) ReviewToken(context.Context, Secret) (User, error) {
	o.asked = append(o.asked, "cluster")
	return User{Name: "admin"}, o.err
}

func (o *outside) ReviewAccess(_ context.Context, user User, _ Action) (bool, error) {
	o.asked = append(o.asked, user.Name)
	return o.allowed, o.err
}

func (o *outside) Verify(context.Context, Secret) (Claims, error) {
	o.asked = append(o.asked, "provider")
	return Claims{Issuer: "https://id.example", Subject: "admin", Groups: []string{"team"}, Expires: o.expires}, o.err
}

func jwt(claims string) Secret {
	return Secret("e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".signature")
}

var oidcToken = jwt(`{"iss": "https://id.example", "aud": "wakeline"}`)

func newGate(t *testing.T, o *outside, now *time.Time) *Gate {
	config, err := ReadConfig([]byte(`
tokens: [{name: admin, sha256: ` + fmt.Sprintf("%x", digestOf("named")) + `, role: viewer, namespaces: [a]}]
oidc: {issuer: "https://id.example", clientID: wakeline, groups: [{group: team, serviceAccount: a/robot}]}`))
	require.NoError(t, err)
	gate, err := New(Options{
		AdminToken: "own", Config: config, Provider: o, Cluster: o, ClusterTokens: true, ClusterTokenPrefixes: []string{"ya29."},
		Now: func() time.Time { return *now },
	})
	require.NoError(t, err)
	return gate
}

func TestEachTokenGoesToItsOwnVerifierAlone(t *testing.T) {
	for token, want := range map[Secret]string{
		"own": "admin []", "named": "token:admin []", "named-but-mistyped": " []", "a.b.c": " []", "": " []",
		oidcToken: "oidc:admin [provider]", "ya29.opaque": "kubernetes:admin [cluster]",
		jwt(`{"iss": "https://cluster.example", "aud": ["wakeline"]}`): "kubernetes:admin [cluster]",
		jwt(`{"iss": "https://id.example", "aud": ["kubernetes"]}`):    "kubernetes:admin [cluster]",
	} {
		o, name := &outside{}, ""
		if identity, err := newGate(t, o, &time.Time{}).Identify(t.Context(), token); !errors.Is(err, ErrUnknown) {
			require.NoError(t, err)
			name = identity.Name
		}
		assert.Equal(t, want, fmt.Sprint(name, " ", o.asked), string(token))
	}
	o := &outside{err: ErrUnknown}
	_, err := newGate(t, o, &time.Time{}).Identify(t.Context(), oidcToken)
	assert.ErrorIs(t, err, ErrUnknown)
	assert.Equal(t, []string{"provider"}, o.asked, "one that the provider refuses goes no further")
}

func TestAnswersAreKeptBrieflyAndFailuresNever(t *testing.T) {
	now := time.Unix(0, 0)
	o := &outside{allowed: true, expires: now.Add(time.Second)}
	gate := newGate(t, o, &now)
	identity, err := gate.Identify(t.Context(), oidcToken)
	require.NoError(t, err)
	allows := func(namespace string) string {
		return fmt.Sprint(gate.Allows(t.Context(), identity, Action{Verb: "get", Resource: "workflows", Namespace: namespace}))
	}
	assert.Equal(t, "true <nil>", allows("a"))
	o.allowed, now = false, now.Add(RememberFor-1)
	assert.Equal(t, []string{"true <nil>", "false <nil>"}, []string{allows("a"), allows("b")})
	assert.Equal(t, []string{"provider", "system:serviceaccount:a:robot", "system:serviceaccount:a:robot"}, o.asked)
	_, err = gate.Identify(t.Context(), oidcToken)
	assert.ErrorIs(t, err, ErrUnknown, "a token that is remembered still expires")
	o.allowed, o.err, now = true, errors.New("down"), now.Add(1)
	assert.Equal(t, "false down", allows("a"))
	o.allowed, o.err = false, nil
	assert.Equal(t, "false <nil>", allows("a"))
}

func TestRoles(t *testing.T) {
	for action, want := range map[Action]string{
		{Verb: "get", Resource: "pods/log", Namespace: "a"}:             "viewer submitter admin ",
		{Verb: "list", Resource: ClusterTemplates}:                      "viewer submitter admin ",
		{Verb: "delete", Resource: "workflows", Namespace: "a"}:         "submitter admin ",
		{Verb: "patch", Resource: "cronworkflows", Namespace: "a"}:      "submitter admin ",
		{Verb: "update", Resource: "cronworkflows", Namespace: "a"}:     "admin ",
		{Verb: "create", Resource: "workflowtemplates", Namespace: "a"}: "admin ",
		{Verb: "purge", Resource: "workflows", Namespace: "a"}:          "admin ",
		{Verb: "create", Resource: ClusterTemplates}:                    "",
		{Verb: "get", Resource: "workflows", Namespace: "b"}:            "",
		{Verb: "list", Resource: "workflows"}:                           "",
	} {
		allowed := ""
		for _, role := range []Role{RoleViewer, RoleSubmitter, RoleAdmin} {
			if (Grant{role, []string{"a"}}).allows(action) {
				allowed += string(role) + " "
			}
		}
		assert.Equal(t, want, allowed, action)
	}
}

func TestAFaultyFileIsRefusedWithoutItsSecrets(t *testing.T) {
	const secret = "a-token-of-enough-length"
	const token = "{name: a, token: " + secret + ", role: admin, namespaces: [a]}"
	for content, want := range map[string]string{
		"tokens: [" + token + ", " + token + "]":                             "tokens[1].name",
		"tokens: [{name: a, token: short, role: admin, namespaces: [a]}]":    "tokens[0].token: must have at least",
		"tokens: [{name: a, sha256: " + secret + "}]":                        "tokens[0].sha256",
		"tokens: [{name: a, token: " + secret + ", role: admin}]":            "tokens[0].namespaces",
		"tokens: [{name: a, token: " + secret + ", role: " + secret + "}]":   "tokens[0].role",
		"tokens: [{name: a, token: [" + secret + "]}]":                       "token",
		"tokens: [{name: a, token: " + secret + ", namespace: a}]":           "unknown field",
		"oidc: {issuer: 'http://id.example', clientID: a}":                   "oidc.issuer",
		"oidc: {issuer: 'https://a', clientID: a, groups: [{role: admin}]}":  "oidc.groups[0].group",
		"oidc: {issuer: 'https://a', clientID: a, clientSecret: \"" + secret: "end of stream",
	} {
		config, err := ReadConfig([]byte(content))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), secret)
		if len(config.Tokens) > 0 && config.Tokens[0].Token == secret {
			encoded, _ := json.Marshal(config.Tokens[0].Token)
			assert.NotContains(t, fmt.Sprintf("%v %#v %s", config.Tokens[0].Token, config.Tokens[0].Token, encoded), secret)
		}
	}
}

func TestASealHoldsForItsKeyPurposeAndTime(t *testing.T) {
	key, now := Sealer("one installation"), time.Unix(100, 0)
	sealed, err := Seal(key, "session", "value", now.Add(time.Second))
	require.NoError(t, err)
	open := func(key Sealer, purpose, text string, at time.Time) string {
		value, _ := Open[string](key, purpose, text, at)
		return value
	}
	assert.Equal(t, "value", open(key, "session", sealed, now))
	assert.Empty(t, open(key, "session", sealed, now.Add(time.Second)))
	assert.Empty(t, open(key, "flow", sealed, now))
	assert.Empty(t, open(Sealer("another"), "session", sealed, now))
	assert.Empty(t, open(key, "session", sealed[4:], now))
	assert.Empty(t, open(key, "session", "", now))
}
