// Package oidc is an access.Provider on go-oidc.
package oidc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/wakeline/wakeline/access"
)

// Provider finds its endpoints at the first use, so that the service starts while it is down.
type Provider struct {
	config     access.OIDC
	client     *http.Client
	discovered atomic.Pointer[oidc.Provider]
}

// New makes no call yet. A nil transport is the default one.
func New(config access.OIDC, transport http.RoundTripper) *Provider {
	return &Provider{config: config, client: &http.Client{Transport: transport, Timeout: 10 * time.Second}}
}

func (p *Provider) discover(ctx context.Context) (*oidc.Provider, error) {
	if p.discovered.Load() == nil {
		found, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.config.Issuer)
		if err != nil {
			return nil, fmt.Errorf("the OIDC provider: %w", err)
		}
		p.discovered.CompareAndSwap(nil, found)
	}
	return p.discovered.Load(), nil
}

// Verify takes a JWT for the client, or for one of the other audiences.
func (p *Provider) Verify(ctx context.Context, token access.Secret) (access.Claims, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return access.Claims{}, err
	}
	verified, err := provider.Verifier(&oidc.Config{SkipClientIDCheck: true}).Verify(ctx, string(token))
	if err != nil || !slices.ContainsFunc(verified.Audience, p.config.IsFor) {
		return access.Claims{}, access.ErrUnknown
	}
	var claims claimSet
	if err := verified.Claims(&claims); err != nil {
		return access.Claims{}, access.ErrUnknown
	}
	return p.read(verified, claims)
}

// oauth asks for groups only if the provider has that scope: some refuse one that they do not know.
func (p *Provider) oauth(provider *oidc.Provider, flow access.Flow) *oauth2.Config {
	scopes := p.config.Scopes
	if scopes == nil {
		var offered struct {
			Scopes []string `json:"scopes_supported"`
		}
		scopes = []string{"profile", "email"}
		if err := provider.Claims(&offered); err == nil && slices.Contains(offered.Scopes, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	return &oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: string(p.config.ClientSecret), Endpoint: provider.Endpoint(),
		RedirectURL: cmp.Or(p.config.RedirectURL, flow.RedirectURL), Scopes: slices.Compact(append([]string{oidc.ScopeOpenID}, scopes...)),
	}
}

// SignInURL begins a flow.
func (p *Provider) SignInURL(ctx context.Context, flow access.Flow) (string, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return "", err
	}
	return p.oauth(provider, flow).AuthCodeURL(flow.State, oidc.Nonce(flow.Nonce), oauth2.S256ChallengeOption(flow.Verifier)), nil
}

// Exchange ends a flow. The groups come from the ID token, or from the UserInfo endpoint if that has none.
func (p *Provider) Exchange(ctx context.Context, flow access.Flow, code access.Secret) (access.Claims, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return access.Claims{}, err
	}
	ctx = oidc.ClientContext(ctx, p.client)
	tokens, err := p.oauth(provider, flow).Exchange(ctx, string(code), oauth2.VerifierOption(flow.Verifier))
	if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused {
		// Its own text is the provider's answer, which may repeat the code or the secret.
		return access.Claims{}, fmt.Errorf("%w: the provider answered %s, %.40q",
			access.ErrUnknown, refusal.Response.Status, refusal.ErrorCode)
	} else if err != nil {
		return access.Claims{}, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	verified, err := provider.Verifier(&oidc.Config{ClientID: p.config.ClientID}).Verify(ctx, raw)
	var claims claimSet
	if err != nil || verified.Nonce != flow.Nonce || verified.Claims(&claims) != nil {
		return access.Claims{}, fmt.Errorf("%w: the ID token is not this sign-in's, or has expired", access.ErrUnknown)
	}
	if claims[p.groupsClaim()] == nil && provider.UserInfoEndpoint() != "" {
		info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
		if err != nil || info.Subject != verified.Subject || info.Claims(&claims) != nil {
			return access.Claims{}, errors.New(
				"the ID token has no groups, and the provider's UserInfo endpoint did not answer for its subject")
		}
	}
	return p.read(verified, claims)
}

func (p *Provider) groupsClaim() string { return cmp.Or(p.config.GroupsClaim, "groups") }

type claimSet map[string]json.RawMessage

// claim takes one of another type for absent.
func claim[T any](claims claimSet, name string) (value T) {
	_ = json.Unmarshal(claims[name], &value)
	return value
}

func (p *Provider) read(token *oidc.IDToken, set claimSet) (access.Claims, error) {
	username := cmp.Or(p.config.UsernameClaim, "sub")
	claims := access.Claims{
		Issuer: p.config.Issuer, Expires: token.Expiry, Subject: claim[string](set, username),
		Groups:   claim[access.Strings](set, p.groupsClaim()),
		FullName: claim[string](set, "name"), PreferredUsername: claim[string](set, "preferred_username"),
		Email:         claim[string](set, "email"),
		EmailVerified: claim[bool](set, "email_verified") || claim[string](set, "email_verified") == "true",
	}
	switch {
	case claims.Subject == "" || len(claims.Subject) > 255 || strings.ContainsFunc(claims.Subject, unicode.IsControl):
		return access.Claims{}, fmt.Errorf("%w: its claim %q is not a name", access.ErrUnknown, username)
	case username == "email" && !claims.EmailVerified:
		return access.Claims{}, fmt.Errorf("%w: its email is not verified", access.ErrUnknown)
	}
	return claims, nil
}
