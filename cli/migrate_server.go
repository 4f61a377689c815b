package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/fromargo"
)

// argoFlags say where Argo's server is, by default as the argo CLI's variables do.
type argoFlags struct {
	address, basePath, caFile string
	headers                   []string
	secure, skipVerify        bool
	allNamespaces             bool
}

func (a *argoFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&a.address, "argo-server", os.Getenv("ARGO_SERVER"),
		"Argo's server, as host:port or a URL; ARGO_TOKEN is sent to it (ARGO_SERVER)")
	flags.StringVar(&a.basePath, "argo-base-href", os.Getenv("ARGO_BASE_HREF"),
		"the path that it is served under (ARGO_BASE_HREF)")
	flags.BoolVar(&a.secure, "argo-secure", os.Getenv("ARGO_SECURE") != "false", "use TLS for a host:port (ARGO_SECURE)")
	flags.BoolVar(&a.skipVerify, "argo-insecure-skip-verify", os.Getenv("ARGO_INSECURE_SKIP_VERIFY") == "true",
		"do not check its certificate (ARGO_INSECURE_SKIP_VERIFY)")
	flags.StringVar(&a.caFile, "argo-ca-file", "", "a PEM file of the authorities to trust for it (default the system's)")
	flags.StringArrayVar(&a.headers, "argo-header", nil, "another header for it, as in 'Name: value'")
	flags.BoolVarP(&a.allNamespaces, "all-namespaces", "A", false,
		"read all of its namespaces, not that of --namespace or ARGO_NAMESPACE")
}

func (a *argoFlags) open(s *session, paths []string) (fromargo.Source, error) {
	if len(paths) > 0 {
		return &fromargo.Files{Paths: paths, Stdin: s.in, NamespaceOf: s.namespaceOf}, nil
	} else if a.address == "" {
		return nil, errors.New("name files or folders, or Argo's server with --argo-server or ARGO_SERVER")
	}
	argo := client.Client{Server: a.address, Namespace: s.Namespace, Header: http.Header{"Authorization": nil}}
	if !strings.Contains(a.address, "://") {
		argo.Server = map[bool]string{true: "https://", false: "http://"}[a.secure] + a.address
	}
	argo.Server = strings.TrimSuffix(argo.Server, "/") + "/" + strings.Trim(a.basePath, "/")
	if a.allNamespaces {
		argo.Namespace = ""
	} else if !s.namespaceGiven {
		argo.Namespace = cmp.Or(os.Getenv("ARGO_NAMESPACE"), s.Namespace)
	}
	if token := strings.TrimSpace(os.Getenv("ARGO_TOKEN")); token != "" {
		argo.Header.Set("Authorization", token)
	}
	for _, header := range a.headers {
		name, value, isPair := strings.Cut(header, ":")
		if !isPair {
			return nil, errors.New("--argo-header: must be as in 'Name: value'")
		}
		argo.Header.Set(name, strings.TrimSpace(value))
	}
	if a.caFile != "" {
		transport, err := trusting(a.caFile)
		if err != nil {
			return nil, fmt.Errorf("--argo-ca-file: %w", err)
		}
		argo.Transport = transport
	} else if a.skipVerify {
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.TLSClientConfig, argo.Transport = &tls.Config{InsecureSkipVerify: true}, transport
	}
	return (&fromargo.Server{Client: argo}).Source(), nil
}
