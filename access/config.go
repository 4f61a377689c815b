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
	Grant
}

// OIDC is an OpenID provider, and what its groups may do.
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
}

// GroupRule gives a group's members a role, or the rights of a service account, written NAMESPACE/NAME.
type GroupRule struct {
	Group string `json:"group"`
	Grant
	ServiceAccount string `json:"serviceAccount"`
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

func (o *OIDC) check() error {
	issuer, err := url.Parse(o.Issuer)
	switch {
	case err != nil || issuer.Host == "" || issuer.Scheme != "https" && (issuer.Scheme != "http" || !isLoopback(issuer.Hostname())):
		return errors.New("issuer: must be an https URL")
	case o.ClientID == "":
		return errors.New("clientID: is required")
	case len(o.Groups) == 0:
		return errors.New("groups: is required, since nobody has rights without it")
	}
	for i, rule := range o.Groups {
		if err := rule.check(); err != nil {
			return fmt.Errorf("groups[%d].%w", i, err)
		}
	}
	return nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func (r GroupRule) check() error {
	namespace, name, _ := strings.Cut(r.ServiceAccount, "/")
	switch {
	case r.Group == "":
		return errors.New("group: is required")
	case r.ServiceAccount == "":
		return r.Grant.check()
	case r.Role != "" || len(r.Namespaces) > 0:
		return errors.New("serviceAccount: cannot stand beside a role or namespaces")
	case !isNamespace(namespace) || len(validation.IsDNS1123Subdomain(name)) > 0:
		return errors.New("serviceAccount: must be NAMESPACE/NAME")
	}
	return nil
}
