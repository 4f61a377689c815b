package fromargo_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/fromargo"
)

func TestArgosSignInIsTakenOnlyWhereItIsSafe(t *testing.T) {
	read := func(fields string) *fromargo.Config {
		sso := "{issuer: 'https://id.example', clientId: {name: s, key: id}, clientSecret: {name: s, key: secret}, " + fields + "}"
		configMap := &corev1.ConfigMap{Data: map[string]string{"sso": sso}}
		configMap.Namespace = "argo"
		config, err := fromargo.ReadConfig(configMap)
		require.NoError(t, err)
		return config
	}
	const rbac = "rbac: {enabled: true}, "
	for fields, want := range map[string]string{
		"":                                "rbac.enabled: must be true",
		rbac + "insecureSkipVerify: true": "give its authority as rootCA",
		rbac + "rootCA: none":             "rootCA: has no certificate",
		rbac + "filterGroupsRegex: ['(']": "filterGroupsRegex[0]",
		rbac + "scope: [groups]":          `scope: unknown field; did you mean "scopes"?`,
	} {
		config := read(fields)
		assert.Nil(t, config.SSO)
		assert.Equal(t, fromargo.Unsupported, config.Settings[0].Support)
		assert.Contains(t, config.Settings[0].Detail, want)
	}

	config := read(rbac + "issuerAlias: 'https://alias.example', customGroupClaimName: roles, sessionExpiry: 2h")
	assert.Equal(t, fromargo.Honoured, config.Settings[0].Support)
	oidc, err := config.SSO.OIDC()
	require.NoError(t, err)
	assert.Equal(t, []string{"argo", "https://alias.example", "https://id.example", "roles"},
		[]string{config.SSO.Namespace, oidc.Issuer, oidc.DiscoveredAt, oidc.NameOfGroups()})
	assert.Equal(t, 2*time.Hour, oidc.Accounts.SessionLength)
}
