package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

var azure = cloud{
	name: "Azure", signIn: signInToACR,
	hosts: regexp.MustCompile(`^[a-z0-9-]+(?:\.[a-z0-9]+\.geo)?\.azurecr\.(?:io|cn|us)$`),
	// AKS sets this, and the others that entraToken reads, in a pod that has its label.
	variables: []string{"AZURE_FEDERATED_TOKEN_FILE"},
}

// signInToACR exchanges Entra's token for one of that registry.
func signInToACR(ctx context.Context, host string, client *http.Client) (authn.AuthConfig, error) {
	token, err := entraToken(ctx, client)
	if err != nil {
		return authn.AuthConfig{}, err
	}
	form := url.Values{
		"grant_type": {"access_token"}, "access_token": {token.AccessToken},
		"service": {host}, "tenant": {os.Getenv("AZURE_TENANT_ID")},
	}
	exchange := "https://" + host + "/oauth2/exchange"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, exchange, strings.NewReader(form.Encode()))
	if err != nil {
		return authn.AuthConfig{}, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := client.Do(request)
	if err != nil {
		return authn.AuthConfig{}, err
	}
	defer response.Body.Close() //nolint:errcheck // It is only read.
	if response.StatusCode != http.StatusOK {
		return authn.AuthConfig{}, fmt.Errorf("%s answered %s", exchange, response.Status)
	}
	var granted struct {
		RefreshToken string `json:"refresh_token"`
	}
	if err := json.NewDecoder(response.Body).Decode(&granted); err != nil {
		return authn.AuthConfig{}, fmt.Errorf("read the answer of %s: %w", exchange, err)
	}
	// ACR knows a token by this user name.
	return authn.AuthConfig{Username: "00000000-0000-0000-0000-000000000000", Password: granted.RefreshToken}, nil
}

// entraToken is good for registries, and for nothing else in Azure.
func entraToken(ctx context.Context, client *http.Client) (*oauth2.Token, error) {
	assertion, err := os.ReadFile(os.Getenv("AZURE_FEDERATED_TOKEN_FILE"))
	if err != nil {
		return nil, err
	}
	endpoint, err := url.JoinPath(os.Getenv("AZURE_AUTHORITY_HOST"), os.Getenv("AZURE_TENANT_ID"), "oauth2/v2.0/token")
	if err != nil {
		return nil, fmt.Errorf("AZURE_AUTHORITY_HOST: %w", err)
	}
	grant := clientcredentials.Config{
		ClientID: os.Getenv("AZURE_CLIENT_ID"), TokenURL: endpoint, AuthStyle: oauth2.AuthStyleInParams,
		Scopes: []string{"https://containerregistry.azure.net/.default"},
		EndpointParams: url.Values{
			"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
			"client_assertion":      {strings.TrimSpace(string(assertion))},
		},
	}
	return grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
}
