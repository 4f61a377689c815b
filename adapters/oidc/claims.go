package oidc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
	"unicode"

	"golang.org/x/oauth2"

	"github.com/wakeline/wakeline/access"
)

type claimSet map[string]json.RawMessage

// claim takes one of another type for absent.
func claim[T any](claims claimSet, name string) (value T) {
	_ = json.Unmarshal(claims[name], &value)
	return value
}

// find gives a claim by its name or, if there is none of that, by a path such as realm_access.roles.
func (s claimSet) find(name string) json.RawMessage {
	outer, inner, isPath := strings.Cut(name, ".")
	if s[name] != nil || !isPath {
		return s[name]
	}
	return claim[claimSet](s, outer).find(inner)
}

// texts gives a claim that is a text, a number or a boolean, or a list of those.
func (s claimSet) texts(name string) (texts []string) {
	var values []json.RawMessage
	if json.Unmarshal(s.find(name), &values) != nil {
		values = []json.RawMessage{s.find(name)}
	}
	for _, value := range values {
		var text string
		switch {
		case len(value) == 0 || strings.ContainsRune("[{n", rune(value[0])):
		case json.Unmarshal(value, &text) == nil:
			texts = append(texts, text)
		default:
			texts = append(texts, string(value))
		}
	}
	return texts
}

func (s claimSet) lacks(name string) bool { return s.find(name) == nil && !s.withholds(name) }

// withholds reports whether Entra has left the groups out because there are too many.
func (s claimSet) withholds(name string) bool {
	isElsewhere := claim[claimSet](s, "_claim_names")["groups"] != nil || claim[bool](s, "hasgroups")
	return name == "groups" && s[name] == nil && isElsewhere
}

func (s claimSet) addUserInfo(ctx context.Context, provider *discovery, tokens *oauth2.Token, subject string) error {
	var more claimSet
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil || info.Subject != subject || info.Claims(&more) != nil {
		return errors.New("the ID token lacks a claim of the rules, and the provider's UserInfo endpoint did not answer for its subject")
	}
	// What the token says of its own address does not hold for another.
	if more["email"] != nil && claim[string](more, "email") != claim[string](s, "email") {
		delete(s, "email_verified")
		delete(s, "xms_edov")
	}
	maps.Copy(s, more)
	return nil
}

// isEmailVerified takes Entra's xms_edov for the standard claim, which that does not send.
func (s claimSet) isEmailVerified(config *access.OIDC) bool {
	for _, name := range []string{"email_verified", "xms_edov"} {
		if said := s.texts(name); len(said) > 0 {
			return said[0] == "true"
		}
	}
	return config.AssumeEmailVerified && s["email"] != nil
}

func (s claimSet) read(config *access.OIDC, expires time.Time) (access.Claims, error) {
	username := cmp.Or(config.UsernameClaim, "sub")
	claims := access.Claims{
		Issuer: config.Issuer, Expires: expires, Subject: claim[string](s, username), Groups: s.texts(config.NameOfGroups()),
		FullName: claim[string](s, "name"), PreferredUsername: claim[string](s, "preferred_username"),
		Email: claim[string](s, "email"), EmailVerified: s.isEmailVerified(config), Other: map[string][]string{},
	}
	for _, rule := range config.Rules {
		claims.Other[rule.Claim] = s.texts(rule.Claim)
	}
	var reason string
	switch {
	case claims.Subject == "":
		reason = fmt.Sprintf("the provider sent no claim %q, which names the caller", username)
	case len(claims.Subject) > 255 || strings.ContainsFunc(claims.Subject, unicode.IsControl):
		reason = fmt.Sprintf("the claim %q is not a name", username)
	case username == "email" && !claims.EmailVerified:
		reason = "the email names the caller, and the provider has not verified it by email_verified or xms_edov"
	default:
		return claims, nil
	}
	return access.Claims{}, &access.Refusal{Reason: reason}
}
