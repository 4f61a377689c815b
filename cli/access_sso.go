package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/client-go/rest"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/adapters/kubernetes"
	"github.com/wakeline/wakeline/adapters/oidc"
	"github.com/wakeline/wakeline/fromargo"
)

// applySSO signs people in as Argo's ConfigMap says. It reads all that it needs once, so that a lacking right stops the start.
func applySSO(into *access.Options, sso *fromargo.SSO, cluster *rest.Config, ownNamespace string) error {
	namespace := cmp.Or(sso.Namespace, ownNamespace)
	if cluster == nil || namespace == "" {
		return errors.New("it needs a cluster, and the ConfigMap's namespace or --own-namespace; or use --access-file")
	}
	config, err := sso.OIDC()
	if err != nil {
		return err
	}
	source, err := kubernetes.NewArgoSignIn(cluster, namespace)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	config.ClientID, err = source.Secret(ctx, sso.ClientID)
	if err != nil {
		return fmt.Errorf("clientId: %w", err)
	}
	secret, err := source.Secret(ctx, sso.ClientSecret)
	if err != nil {
		return fmt.Errorf("clientSecret: %w", err)
	}
	if _, err := source.AccountRules(ctx); err != nil {
		return err
	}
	config.ClientSecret, config.Accounts.Rules = access.Secret(secret), source.AccountRules
	transport, err := alsoTrusting(sso.RootCA)
	if err != nil {
		return fmt.Errorf("rootCA: %w", err)
	}
	into.OIDC, into.Provider = config, oidc.New(*config, transport)
	return nil
}

// alsoTrusting adds authorities in PEM to the system's.
func alsoTrusting(authorities string) (http.RoundTripper, error) {
	pool, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	pool.AppendCertsFromPEM([]byte(authorities))
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: pool}
	return transport, nil
}
