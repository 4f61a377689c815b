// Package oidc is an access.Provider on go-oidc.
package oidc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/wakeline/wakeline/access"
)

// Provider finds its endpoints at the first use, so that the service starts while it is down.
type Provider struct {
	config     access.OIDC
	client     *http.Client
	discovered atomic.Pointer[discovery]
}

// discovery is what a provider says of itself.
type discovery struct {
	*oidc.Provider `json:"-"`
	Scopes         []string `json:"scopes_supported"`
	// GraphHost is Entra's: it knows the groups that do not fit a token.
	GraphHost string `json:"msgraph_host"`
}

// New makes no call yet. A nil transport is the default one.
func New(config access.OIDC, transport http.RoundTripper) *Provider {
	return &Provider{config: config, client: &http.Client{Transport: transport, Timeout: 10 * time.Second}}
}

func (p *Provider) discover(ctx context.Context) (*discovery, error) {
	if p.discovered.Load() == nil {
		ctx = oidc.ClientContext(ctx, p.client)
		if p.config.DiscoveredAt != "" {
			ctx = oidc.InsecureIssuerURLContext(ctx, p.config.Issuer)
		}
		provider, err := oidc.NewProvider(ctx, cmp.Or(p.config.DiscoveredAt, p.config.Issuer))
		if err != nil {
			return nil, fmt.Errorf("the OIDC provider: %w", err)
		}
		found := &discovery{Provider: provider}
		_ = provider.Claims(found) // What is of another type is not offered.
		p.discovered.CompareAndSwap(nil, found)
	}
	return p.discovered.Load(), nil
}

// keysUnavailable starts go-oidc's error when it cannot get the provider's keys. That has no type, and wraps nothing.
const keysUnavailable = "failed to verify signature: fetching keys"

// verify tells a token that is wrong from one that cannot be judged.
func verify(ctx context.Context, provider *discovery, config oidc.Config, token string) (*oidc.IDToken, claimSet, error) {
	verified, err := provider.Verifier(&config).Verify(ctx, token)
	if err != nil && strings.HasPrefix(err.Error(), keysUnavailable) {
		return nil, nil, fmt.Errorf("the OIDC provider: %.300s", err.Error()) // It may quote a whole page.
	}
	var claims claimSet
	if err != nil || verified.Claims(&claims) != nil {
		return nil, nil, access.ErrUnknown
	}
	return verified, claims, nil
}

// Verify takes a JWT for the client, or for one of the other audiences.
func (p *Provider) Verify(ctx context.Context, token access.Secret) (access.Claims, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return access.Claims{}, err
	}
	verified, set, err := verify(ctx, provider, oidc.Config{SkipClientIDCheck: true}, string(token))
	if err != nil {
		return access.Claims{}, err
	}
	if !slices.ContainsFunc(verified.Audience, p.config.IsFor) {
		return access.Claims{}, access.ErrUnknown
	}
	claims, err := set.read(&p.config, verified.Expiry)
	if set.withholds(p.config.NameOfGroups()) {
		claims.GroupsWithheld = tooManyGroups + ", and they are looked up only at a sign-in to the dashboard"
	}
	return claims, err
}

// oauth asks for groups only if the provider has that scope: some refuse one that they do not know.
func (p *Provider) oauth(provider *discovery, flow access.Flow) *oauth2.Config {
	scopes := p.config.Scopes
	if scopes == nil {
		scopes = []string{"profile", "email"}
		if slices.Contains(provider.Scopes, "groups") {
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

// Exchange ends a flow. What is wanted, and is not in the ID token, comes from the UserInfo endpoint or from Entra's Graph.
func (p *Provider) Exchange(
	ctx context.Context, flow access.Flow, code access.Secret, wanted access.Wanted,
) (access.Claims, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return access.Claims{}, err
	}
	ctx = oidc.ClientContext(ctx, p.client)
	tokens, err := p.oauth(provider, flow).Exchange(ctx, string(code), oauth2.VerifierOption(flow.Verifier))
	if err != nil {
		return access.Claims{}, exchangeError(err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	verified, set, err := verify(ctx, provider, oidc.Config{ClientID: p.config.ClientID}, raw)
	if errors.Is(err, access.ErrUnknown) || err == nil && verified.Nonce != flow.Nonce {
		return access.Claims{}, fmt.Errorf("%w: the ID token is not this sign-in's, or has expired", access.ErrUnknown)
	} else if err != nil {
		return access.Claims{}, err
	}
	if provider.UserInfoEndpoint() != "" && slices.ContainsFunc(wanted.Claims, set.lacks) {
		if err := set.addUserInfo(ctx, provider, tokens, verified.Subject); err != nil {
			return access.Claims{}, err
		}
	}
	claims, err := set.read(&p.config, verified.Expiry)
	if err == nil && set.withholds(p.config.NameOfGroups()) {
		claims.Groups, claims.GroupsWithheld, err = graph{p.client, provider.GraphHost, tokens}.groupsAmong(ctx, wanted.Groups)
	}
	return claims, err
}

// exchangeError leaves out the provider's own text, which may repeat the code or the secret.
func exchangeError(err error) error {
	refusal, isAnswer := errors.AsType[*oauth2.RetrieveError](err)
	if !isAnswer {
		return err
	}
	answer := fmt.Errorf("the provider answered %s, %.40q", refusal.Response.Status, refusal.ErrorCode)
	// The client's secret is the operator's to mend, so trying again does not help the person.
	if isOutage(refusal.Response.StatusCode) || refusal.ErrorCode == "invalid_client" {
		return answer
	}
	return fmt.Errorf("%w: %w", access.ErrUnknown, answer)
}

func isOutage(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
}
