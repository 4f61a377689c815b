package fromargo

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/domain/spec"
)

// SSO is the key `sso` of Argo's ConfigMap.
type SSO struct {
	// Namespace is the ConfigMap's, which has the Secrets and the service accounts.
	Namespace string `json:"-"`

	Issuer       string                   `json:"issuer"`
	IssuerAlias  string                   `json:"issuerAlias"`
	ClientID     corev1.SecretKeySelector `json:"clientId"`
	ClientSecret corev1.SecretKeySelector `json:"clientSecret"`
	RedirectURL  string                   `json:"redirectUrl"`
	RBAC         struct {
		Enabled bool `json:"enabled"`
	} `json:"rbac"`
	Scopes               []string        `json:"scopes"`
	SessionExpiry        metav1.Duration `json:"sessionExpiry"`
	CustomGroupClaimName string          `json:"customGroupClaimName"`
	FilterGroupsRegex    []string        `json:"filterGroupsRegex"`
	RootCA               string          `json:"rootCA"`
	InsecureSkipVerify   bool            `json:"insecureSkipVerify"`
	// UserInfoPath is not needed: the provider's own endpoint is asked whenever a token has no groups.
	UserInfoPath string `json:"userInfoPath"`
}

func readSSO(value spec.Document) (*SSO, error) {
	sso := &SSO{}
	if err := value.Decode(sso).Err(); err != nil {
		return nil, err
	}
	_, err := sso.OIDC()
	switch {
	case err != nil:
	case !sso.RBAC.Enabled:
		err = errors.New("rbac.enabled: must be true, or all whom the provider knows would have every right; or use --access-file")
	case sso.ClientID.Name == "" || sso.ClientID.Key == "" || sso.ClientSecret.Name == "" || sso.ClientSecret.Key == "":
		err = errors.New("clientId and clientSecret: each needs the name of a Secret, and a key")
	case sso.InsecureSkipVerify:
		err = errors.New("insecureSkipVerify: the provider's certificate is always checked; give its authority as rootCA")
	case sso.RootCA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(sso.RootCA)):
		err = errors.New("rootCA: has no certificate in PEM")
	default:
		return sso, nil
	}
	return nil, err
}

// OIDC lacks what is in the cluster: the client's ID and secret, and the accounts' rules.
func (s *SSO) OIDC() (*access.OIDC, error) {
	if err := access.CheckIssuer(s.Issuer); err != nil {
		return nil, err
	}
	oidc := &access.OIDC{
		Issuer: cmp.Or(s.IssuerAlias, s.Issuer), RedirectURL: s.RedirectURL, Scopes: s.Scopes, GroupsClaim: s.CustomGroupClaimName,
		// Argo's rules go by any email. These go by one that the provider does not say is unverified.
		AssumeEmailVerified: true,
		Accounts:            &access.Accounts{SessionLength: max(0, s.SessionExpiry.Duration)},
	}
	if s.IssuerAlias != "" {
		oidc.DiscoveredAt = s.Issuer
	}
	for i, pattern := range s.FilterGroupsRegex {
		filter, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("filterGroupsRegex[%d]: %w", i, err)
		}
		oidc.Accounts.GroupFilters = append(oidc.Accounts.GroupFilters, filter)
	}
	return oidc, nil
}
