package access

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Cluster asks Kubernetes.
type Cluster interface {
	// ReviewToken gives ErrUnknown for a token that the cluster does not take.
	ReviewToken(ctx context.Context, token Secret) (User, error)
	ReviewAccess(ctx context.Context, user User, action Action) (bool, error)
}

// Provider is an OpenID provider.
type Provider interface {
	// Verify checks a bearer token against the provider's keys, and sends it nowhere.
	Verify(ctx context.Context, token Secret) (Claims, error)
	// SignInURL is where a browser begins the flow, and Exchange ends it.
	SignInURL(ctx context.Context, flow Flow) (string, error)
	Exchange(ctx context.Context, flow Flow, code Secret, wanted Wanted) (Claims, error)
}

// Flow is one sign-in by authorization code. Verifier is PKCE's.
type Flow struct{ RedirectURL, State, Nonce, Verifier string }

// Options are the ways in. With none, nobody gets in.
type Options struct {
	// AdminToken is the token of Admin.
	AdminToken Secret
	Config
	// Provider is that of Config.OIDC.
	Provider Provider
	// Cluster, if there is one, decides for service accounts.
	Cluster Cluster
	// ClusterTokens lets in the cluster's own tokens: JWTs, and others that start with one of the prefixes, or any with "*".
	ClusterTokens        bool
	ClusterTokenPrefixes []string
	// ReadSecret gives the data of a Secret, or nil if there is none.
	ReadSecret func(ctx context.Context, namespace, name string) (map[string][]byte, error)
	// Now is time.Now unless it is set.
	Now func() time.Time
}

// Gate identifies callers, and decides what they may do.
type Gate struct {
	options  Options
	tokens   map[digest]*Identity
	bearers  *cache[bearer]
	verdicts *cache[bool]
	webhooks *cache[[]webhookClient]
	// annotations has one answer, under the empty key.
	annotations *cache[accountRules]
}

// bearer is the verdict on a token: an identity, or an ErrUnknown.
type bearer struct {
	identity *Identity
	refusal  error
}

// New makes no call yet.
func New(options Options) (*Gate, error) {
	if options.Now == nil {
		options.Now = time.Now
	}
	g := &Gate{
		options: options, tokens: map[digest]*Identity{}, annotations: newCache[accountRules](options.Now),
		bearers: newCache[bearer](options.Now), verdicts: newCache[bool](options.Now), webhooks: newCache[[]webhookClient](options.Now),
	}
	if options.AdminToken != "" {
		everything := []Grant{{RoleAdmin, []string{Everywhere}}}
		g.tokens[digestOf(options.AdminToken)] = &Identity{Name: Admin, Claims: Claims{Subject: Admin}, Grants: everything}
	}
	for _, token := range options.Tokens {
		sum, err := token.sum()
		if err != nil {
			return nil, err
		} else if g.tokens[sum] != nil {
			return nil, fmt.Errorf("the token of %q is also that of %s", token.Name, g.tokens[sum].Name)
		}
		claims := Claims{Subject: token.Name, Groups: token.Groups}
		g.tokens[sum] = &Identity{Name: "token:" + token.Name, Claims: claims, Grants: []Grant{token.Grant}}
	}
	asAccount := func(rule ClaimRule) bool { return rule.ServiceAccount != "" }
	if options.Cluster == nil && (options.ClusterTokens || options.OIDC != nil && slices.ContainsFunc(options.OIDC.allRules(), asAccount)) {
		return nil, errors.New("service accounts and Kubernetes tokens need a cluster")
	}
	return g, nil
}

// longestToken is far above any that is issued.
const longestToken = 32 << 10

// Identify gives a token's bearer, or ErrUnknown. Only what looks like a token of the cluster's ever leaves the process.
func (g *Gate) Identify(ctx context.Context, token Secret) (*Identity, error) {
	if token == "" || len(token) > longestToken {
		return nil, ErrUnknown
	}
	sum := digestOf(token)
	if identity := g.tokens[sum]; identity != nil {
		return identity, nil
	}
	found, err := g.bearers.get(ctx, string(sum[:]), func(ctx context.Context) (bearer, error) {
		identity, err := g.verify(ctx, token)
		if errors.Is(err, ErrUnknown) {
			return bearer{refusal: err}, nil
		}
		return bearer{identity: identity}, err
	})
	switch {
	case err != nil:
		return nil, err
	case found.refusal != nil:
		return nil, found.refusal
	case !found.identity.Expires.IsZero() && g.options.Now().After(found.identity.Expires):
		return nil, ErrUnknown
	}
	return found.identity, nil
}

func (g *Gate) verify(ctx context.Context, token Secret) (*Identity, error) {
	issuer, audiences, isJWT := addressOf(token)
	if issuer == "accounts.google.com" { // Google writes its name in both ways.
		issuer = "https://" + issuer
	}
	if oidc := g.options.OIDC; oidc != nil && issuer == oidc.Issuer && slices.ContainsFunc(audiences, oidc.IsFor) {
		return g.verifyAtProvider(ctx, token)
	}
	starts := func(prefix string) bool { return prefix == "*" || strings.HasPrefix(string(token), prefix) }
	if !g.options.ClusterTokens || !isJWT && !slices.ContainsFunc(g.options.ClusterTokenPrefixes, starts) {
		return nil, ErrUnknown
	}
	user, err := g.options.Cluster.ReviewToken(ctx, token)
	return &Identity{Name: "kubernetes:" + user.Name, Claims: Claims{Subject: user.Name, Groups: user.Groups}, Users: []User{user}}, err
}

// IsFor reports whether a bearer token for the audience is meant for Wakeline.
func (o *OIDC) IsFor(audience string) bool {
	return audience == o.ClientID || slices.Contains(o.Audiences, audience)
}

// addressOf reads whom a JWT says that it is from and for. That picks its verifier, and proves nothing.
func addressOf(token Secret) (issuer string, audiences []string, isJWT bool) {
	parts := strings.Split(string(token), ".")
	if len(parts) != 3 {
		return "", nil, false
	}
	var claims struct {
		Issuer   string  `json:"iss"`
		Audience Strings `json:"aud"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	isJWT = err == nil && json.Unmarshal(payload, &claims) == nil
	return claims.Issuer, claims.Audience, isJWT
}

// Strings is a claim that is one string or a list of them.
type Strings []string

// UnmarshalJSON takes either form.
func (s *Strings) UnmarshalJSON(encoded []byte) error {
	if encoded[0] == '"' {
		*s = Strings{""}
		return json.Unmarshal(encoded, &(*s)[0])
	}
	return json.Unmarshal(encoded, (*[]string)(s))
}

// Provider is nil unless people sign in by OIDC.
func (g *Gate) Provider() Provider { return g.options.Provider }

// Allows reports whether any of an identity's rights covers the action.
func (g *Gate) Allows(ctx context.Context, identity *Identity, action Action) (bool, error) {
	if action.Resource == ClusterTemplates {
		action.Namespace = ""
	}
	if slices.ContainsFunc(identity.Grants, func(grant Grant) bool { return grant.allows(action) }) {
		return true, nil
	}
	for _, user := range identity.Users {
		key := sha256.Sum256(fmt.Appendf(nil, "%q %q", user, action))
		allowed, err := g.verdicts.get(ctx, string(key[:]), func(ctx context.Context) (bool, error) {
			return g.options.Cluster.ReviewAccess(ctx, user, action)
		})
		if allowed || err != nil {
			return allowed && err == nil, err
		}
	}
	return false, nil
}
