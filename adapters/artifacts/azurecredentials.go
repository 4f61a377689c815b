package artifacts

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/wakeline/wakeline/events"
)

// azureOptions leaves patience to retry.
func azureOptions(client *http.Client) azcore.ClientOptions {
	return azcore.ClientOptions{Transport: client, Retry: policy.RetryOptions{MaxRetries: -1}}
}

func (t *transfer) azureClient(at events.AzureContainer) (*container.Client, error) {
	account, err := url.Parse(at.Endpoint)
	if err != nil || account.Host == "" || account.RawQuery != "" || account.Scheme != "http" && account.Scheme != "https" {
		return nil, errors.New("endpoint is not an http or https URL with no query")
	}
	if at.Container == "" || strings.ContainsAny(at.Container, `/\.`) {
		return nil, fmt.Errorf("container %q is not a container's name", at.Container)
	}
	address := strings.TrimSuffix(at.Endpoint, "/") + "/" + url.PathEscape(at.Container)
	transport := t.newTransport()
	transport.DisableCompression = true
	options := &container.ClientOptions{
		ClientOptions: azureOptions(&http.Client{Transport: transport, CheckRedirect: followNoRedirect}),
	}
	if at.UseSDKCreds {
		identity, err := t.azureIdentity()
		if err != nil {
			return nil, fmt.Errorf("useSDKCreds: %w", err)
		}
		return container.NewClient(address, identity, options)
	}
	keys, err := t.secrets(at.AccountKeySecret)
	if err != nil {
		return nil, err
	}
	key := strings.TrimSpace(keys[0])
	if key == "" {
		return nil, errors.New("without useSDKCreds, accountKeySecret must be given, and not be empty")
	}
	// A key is base64, and a signature is a query of several fields.
	if strings.Contains(key, "&") {
		return container.NewClientWithNoCredential(address+"?"+strings.TrimPrefix(key, "?"), options)
	}
	shared, err := container.NewSharedKeyCredential(accountName(account), key)
	if err != nil {
		return nil, errors.New("accountKeySecret holds neither an account's key nor a shared access signature")
	}
	return container.NewClientWithSharedKeyCredential(address, shared, options)
}

// accountName is in the path of an emulator's address, and in the host of Azure's own.
func accountName(account *url.URL) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(account.Path, "/"), "/")
	if name == "" {
		name, _, _ = strings.Cut(account.Hostname(), ".")
	}
	return name
}

// azureIdentity picks one source in the library's order. Its own chain would go on to run the step's `az`.
func (t *transfer) azureIdentity() (azcore.TokenCredential, error) {
	if t.SecretsOnly {
		return nil, errNoOwnIdentity
	}
	// Discovery would ask Microsoft's public cloud about an authority that the pod's own variables name.
	var identity azureTokens
	var err error
	switch {
	case os.Getenv("AZURE_CLIENT_SECRET") != "" || os.Getenv("AZURE_CLIENT_CERTIFICATE_PATH") != "":
		t.conceal(os.Getenv("AZURE_CLIENT_SECRET"))
		identity = azureTokens{name: "the service principal in the environment", signIn: t.newSignIn()}
		identity.source, err = azidentity.NewEnvironmentCredential(&azidentity.EnvironmentCredentialOptions{
			ClientOptions: azureOptions(identity.signIn.client), DisableInstanceDiscovery: true,
		})
	case os.Getenv("AZURE_FEDERATED_TOKEN_FILE") != "":
		identity = azureTokens{name: "workload identity", signIn: t.newSignIn()}
		identity.source, err = azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
			ClientOptions: azureOptions(identity.signIn.client), DisableInstanceDiscovery: true,
		})
	default:
		identity = azureTokens{
			name:   "a managed identity, as the pod has no workload identity (the label azure.workload.identity/use)",
			signIn: t.newMetadataSignIn(),
		}
		options := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: azureOptions(identity.signIn.client)}
		if client := os.Getenv("AZURE_CLIENT_ID"); client != "" {
			options.ID = azidentity.ClientID(client)
		}
		identity.source, err = azidentity.NewManagedIdentityCredential(options)
	}
	return identity, err
}

type azureTokens struct {
	name   string
	signIn *signIn
	source azcore.TokenCredential
}

func (a azureTokens) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := a.source.GetToken(ctx, options)
	return token, a.signIn.explain(a.name, err)
}
