package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/adapters/kubernetes"
	"github.com/wakeline/wakeline/adapters/oidc"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/service"
)

// accessFlags say who gets in, and how: they are those of dev and serve.
type accessFlags struct {
	file, basePath string
	options        access.Options
	limits         app.Limits
	proxies        []string
	tls            tlsFlags
}

// clusterTokenPrefixes start the tokens that are no JWTs on EKS, GKE, OpenShift and Rancher.
var clusterTokenPrefixes = []string{"k8s-aws-v1.", "ya29.", "sha256~", "kubeconfig-"}

func (a *accessFlags) add(flags *pflag.FlagSet, clusterTokens bool) {
	flags.StringVar(&a.file, "access-file", "", "a YAML file of named tokens and an OIDC provider, with their roles")
	flags.BoolVar(&a.options.ClusterTokens, "kubernetes-tokens", clusterTokens,
		"take the cluster's own tokens, with the rights that its RBAC gives them")
	flags.StringSliceVar(&a.options.ClusterTokenPrefixes, "kubernetes-token-prefixes", clusterTokenPrefixes,
		"how the cluster's tokens start, if they are no JWTs; * sends it every unknown token")
	flags.StringVar(&a.basePath, "base-path", "",
		"the path that an ingress serves Wakeline under (default $ARGO_BASE_HREF)")
	flags.IntVar(&a.limits.Rate, "rate-limit", app.DefaultRate, "how many requests a second each identity may make")
	flags.IntVar(&a.limits.OpenRequests, "open-requests", app.DefaultOpenRequests,
		"how many requests and streams each identity may have open")
	flags.StringSliceVar(&a.proxies, "trusted-proxies", nil,
		"the networks of proxies whose X-Forwarded-For is believed, as in 10.0.0.0/8")
	a.tls.add(flags)
}

var basePathPattern = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*$`)

func (a *accessFlags) apply(options *service.Options, cluster *rest.Config) (err error) {
	options.Access, options.Limits = a.options, a.limits
	if a.limits.Rate < 0 || a.limits.OpenRequests < 0 {
		return errors.New("--rate-limit and --open-requests must be positive")
	}
	for _, text := range a.proxies {
		network, err := netip.ParsePrefix(text)
		if err != nil {
			return fmt.Errorf("--trusted-proxies: %q is not a network such as 10.0.0.0/8", text)
		}
		options.TrustedProxies = append(options.TrustedProxies, network)
	}
	options.BasePath = strings.TrimSuffix("/"+strings.Trim(cmp.Or(a.basePath, os.Getenv("ARGO_BASE_HREF")), "/"), "/")
	if !basePathPattern.MatchString(options.BasePath) {
		return fmt.Errorf("--base-path: %q is not a path such as /wakeline", options.BasePath)
	}
	if cluster != nil {
		options.Access.Cluster, err = kubernetes.NewReviewer(cluster)
		if err != nil {
			return err
		}
	}
	if a.file != "" {
		if err := readAccessFile(a.file, &options.Access); err != nil {
			return fmt.Errorf("--access-file: %w", err)
		}
	}
	return a.tls.apply(options)
}

func readAccessFile(path string, into *access.Options) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	into.Config, err = access.ReadConfig(content)
	if err != nil || into.OIDC == nil {
		return err
	}
	var transport http.RoundTripper
	if into.OIDC.CAFile != "" {
		transport, err = trusting(into.OIDC.CAFile)
		if err != nil {
			return fmt.Errorf("oidc.caFile: %w", err)
		}
	}
	into.Provider = oidc.New(*into.OIDC, transport)
	return nil
}
