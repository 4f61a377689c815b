package access

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// Refusal is an ErrUnknown whose reason the credential's bearer may be told: the provider has vouched for them.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

// Unwrap gives ErrUnknown.
func (r *Refusal) Unwrap() error { return ErrUnknown }

// Wanted is what the rules go by, for a provider that must be asked for what its token leaves out.
type Wanted struct{ Claims, Groups []string }

// NameOfGroups is the claim that has a person's groups.
func (o *OIDC) NameOfGroups() string { return cmp.Or(o.GroupsClaim, "groups") }

// allRules has those of groups too.
func (o *OIDC) allRules() (rules []ClaimRule) {
	for _, rule := range o.Groups {
		rules = append(rules, ClaimRule{Claim: o.NameOfGroups(), Value: rule.Group, Rights: rule.Rights})
	}
	return append(rules, o.Rules...)
}

func (o *OIDC) wanted() (wanted Wanted) {
	for _, rule := range o.allRules() {
		if !slices.Contains(wanted.Claims, rule.Claim) {
			wanted.Claims = append(wanted.Claims, rule.Claim)
		}
		if rule.Claim == o.NameOfGroups() {
			wanted.Groups = append(wanted.Groups, rule.Value)
		}
	}
	return wanted
}

const emailClaim = "email"

func (o *OIDC) matches(rule ClaimRule, claims Claims) bool {
	switch rule.Claim {
	case o.NameOfGroups():
		return slices.Contains(claims.Groups, rule.Value)
	case emailClaim:
		// Of the same length, since Unicode folds some other letters to ASCII's.
		return claims.EmailVerified && len(claims.Email) == len(rule.Value) && strings.EqualFold(claims.Email, rule.Value)
	}
	return slices.Contains(claims.Other[rule.Claim], rule.Value)
}

// lack says why no rule applies. It names the rules' claims, and none of their values.
func (o *OIDC) lack(claims Claims) string {
	var reasons []string
	for _, name := range o.wanted().Claims {
		isGroups := name == o.NameOfGroups()
		switch {
		case isGroups && claims.GroupsWithheld != "":
			reasons = append(reasons, claims.GroupsWithheld)
		case name == emailClaim && claims.Email != "" && !claims.EmailVerified:
			reasons = append(reasons, "the provider has not verified the email")
		case len(claims.Other[name]) == 0 && (!isGroups || len(claims.Groups) == 0):
			reasons = append(reasons, fmt.Sprintf("the provider sent no claim %q", name))
		default:
			reasons = append(reasons, fmt.Sprintf("no rule names a value of the claim %q", name))
		}
	}
	if o.Accounts != nil {
		reasons = append(reasons, o.Accounts.lack(claims))
	}
	return strings.Join(reasons, "; ")
}

// Member is the identity that the provider's claims make. Of their groups and other claims it keeps only those that give
// it rights, so that they fit a cookie.
func (g *Gate) Member(claims Claims) *Identity {
	identity, oidc := &Identity{Name: "oidc:" + claims.Subject, Claims: claims}, g.options.OIDC
	identity.Groups, identity.Other = nil, map[string][]string{}
	if oidc == nil || claims.Issuer != oidc.Issuer {
		return identity
	}
	for _, rule := range oidc.allRules() {
		if !oidc.matches(rule, claims) {
			continue
		}
		identity.add(rule.Rights)
		if rule.Claim == oidc.NameOfGroups() {
			identity.Groups = with(identity.Groups, rule.Value)
		} else {
			identity.Other[rule.Claim] = with(identity.Other[rule.Claim], rule.Value)
		}
	}
	if oidc.Accounts != nil && claims.Account != "" {
		identity.add(Rights{ServiceAccount: claims.Account})
	}
	if len(identity.Grants)+len(identity.Users) == 0 {
		identity.Lack = oidc.lack(claims)
	}
	return identity
}

func with(values []string, value string) []string {
	if slices.Contains(values, value) {
		return values
	}
	return append(values, value)
}

func (i *Identity) add(rights Rights) {
	if namespace, name, isAccount := strings.Cut(rights.ServiceAccount, "/"); isAccount {
		i.Users = append(i.Users, ServiceAccount(namespace, name))
	} else {
		i.Grants = append(i.Grants, rights.Grant)
	}
}

// SignIn ends a flow, and gives whom the provider has signed in.
func (g *Gate) SignIn(ctx context.Context, flow Flow, code Secret) (*Identity, error) {
	rules, err := g.accountRules(ctx)
	if err != nil {
		return nil, err
	}
	claims, err := g.options.Provider.Exchange(ctx, flow, code, rules.addTo(g.options.OIDC))
	if err != nil {
		return nil, err
	}
	return g.admit(claims, rules)
}

func (g *Gate) verifyAtProvider(ctx context.Context, token Secret) (*Identity, error) {
	claims, err := g.options.Provider.Verify(ctx, token)
	if err != nil {
		return nil, err
	}
	rules, err := g.accountRules(ctx)
	if err != nil {
		return nil, err
	}
	return g.admit(claims, rules)
}

// admit is Member for claims that have just come from the provider.
func (g *Gate) admit(claims Claims, rules accountRules) (_ *Identity, err error) {
	if accounts := g.options.OIDC.Accounts; accounts != nil {
		claims.Account, err = accounts.choose(rules, claims)
		if err != nil {
			return nil, err
		}
	}
	return g.Member(claims), nil
}
