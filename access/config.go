package access

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

// Config is the access file.
type Config struct {
	Tokens []Token `json:"tokens"`
	OIDC   *OIDC   `json:"oidc"`
}

// Token is a named static token, given as it is or by its hash.
type Token struct {
	Name   string `json:"name"`
	Token  Secret `json:"token"`
	SHA256 string `json:"sha256"`
	// Groups are for approvals, and give no right.
	Groups []string `json:"groups"`
	Grant
}

// OIDC is an OpenID provider, and what those whom it knows may do.
type OIDC struct {
	Issuer       string `json:"issuer"`
	ClientID     string `json:"clientID"`
	ClientSecret Secret `json:"clientSecret"`
	// RedirectURL is by default /oauth2/callback at the address that the browser came to.
	RedirectURL string `json:"redirectURL"`
	// CAFile has the authorities to trust for the provider, in place of the system's.
	CAFile string `json:"caFile"`
	// Audiences are those, beside the client ID, that a bearer token may be for.
	Audiences     []string    `json:"audiences"`
	Scopes        []string    `json:"scopes"`
	UsernameClaim string      `json:"usernameClaim"`
	GroupsClaim   string      `json:"groupsClaim"`
	Groups        []GroupRule `json:"groups"`
	Rules         []ClaimRule `json:"rules"`
	// AssumeEmailVerified is for a provider that says neither that an email is verified nor that it is not.
	AssumeEmailVerified bool `json:"assumeEmailVerified"`

	// These come only from Argo's ConfigMap. DiscoveredAt is where the provider describes itself, if not at Issuer.
	Accounts     *Accounts `json:"-"`
	DiscoveredAt string    `json:"-"`
}

// Rights are a role, or those of a service account, written NAMESPACE/NAME.
type Rights struct {
	Grant
	ServiceAccount string `json:"serviceAccount"`
}

// GroupRule gives rights to a group's members.
type GroupRule struct {
	Group string `json:"group"`
	Rights
}

// ClaimRule gives rights to those whose claim is the value, or is a list that has it.
type ClaimRule struct {
	Claim string `json:"claim"`
	Value string `json:"value"`
	Rights
}

const shortestToken = 20

// ReadConfig reads an access file. Its errors quote no value, since any may be a credential in the wrong place.
func ReadConfig(content []byte) (config Config, err error) {
	if err := yaml.UnmarshalStrict(content, &config); err != nil {
		return config, err
	}
	names, sums := map[string]bool{}, map[digest]bool{}
	for i, token := range config.Tokens {
		sum, err := token.sum()
		switch {
		case len(validation.IsDNS1123Subdomain(token.Name)) > 0:
			err = errors.New("name: must be lower-case letters, digits, dots and hyphens")
		case names[token.Name]:
			err = errors.New("name: is an earlier token's too")
		case sums[sum]:
			err = errors.New("token: is an earlier one's too")
		case err == nil:
			err = token.check()
		}
		if err != nil {
			return config, fmt.Errorf("tokens[%d].%w", i, err)
		}
		names[token.Name], sums[sum] = true, true
	}
	if config.OIDC != nil {
		if err := config.OIDC.check(); err != nil {
			return config, fmt.Errorf("oidc.%w", err)
		}
	}
	return config, nil
}

type digest = [sha256.Size]byte

func digestOf(token Secret) digest { return sha256.Sum256([]byte(token)) }

func (t Token) sum() (digest, error) {
	sum, err := hex.DecodeString(t.SHA256)
	switch {
	case (t.Token == "") == (t.SHA256 == ""):
		return digest{}, errors.New("token: exactly one of it and sha256 is required")
	case t.Token != "" && len(t.Token) < shortestToken:
		return digest{}, fmt.Errorf("token: must have at least %d characters; `openssl rand -hex 32` makes one", shortestToken)
	case t.Token != "":
		return digestOf(t.Token), nil
	case err != nil || len(sum) != sha256.Size:
		return digest{}, errors.New("sha256: must be 64 hexadecimal digits")
	}
	return digest(sum), nil
}

// CheckIssuer refuses one that would be reached in the clear.
func CheckIssuer(address string) error {
	issuer, err := url.Parse(address)
	if err != nil || issuer.Host == "" || issuer.Scheme != "https" && (issuer.Scheme != "http" || !isLoopback(issuer.Hostname())) {
		return errors.New("issuer: must be an https URL")
	}
	return nil
}

func (o *OIDC) check() error {
	switch err := CheckIssuer(o.Issuer); {
	case err != nil:
		return err
	case o.ClientID == "":
		return errors.New("clientID: is required")
	case len(o.Groups)+len(o.Rules) == 0:
		return errors.New("groups: it or rules is required, since nobody has rights without")
	}
	for i, rule := range o.Groups {
		if rule.Group == "" {
			return fmt.Errorf("groups[%d].group: is required", i)
		}
		if err := rule.check(); err != nil {
			return fmt.Errorf("groups[%d].%w", i, err)
		}
	}
	for i, rule := range o.Rules {
		if rule.Claim == "" || rule.Value == "" {
			return fmt.Errorf("rules[%d]: needs a claim and a value", i)
		}
		if err := rule.check(); err != nil {
			return fmt.Errorf("rules[%d].%w", i, err)
		}
	}
	return nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func (r Rights) check() error {
	namespace, name, _ := strings.Cut(r.ServiceAccount, "/")
	switch {
	case r.ServiceAccount == "":
		return r.Grant.check()
	case r.Role != "" || len(r.Namespaces) > 0:
		return errors.New("serviceAccount: cannot stand beside a role or namespaces")
	case !isNamespace(namespace) || len(validation.IsDNS1123Subdomain(name)) > 0:
		return errors.New("serviceAccount: must be NAMESPACE/NAME")
	}
	return nil
}
