package resource

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/wakeline/wakeline/domain/pod"
)

// connectionFlags default to the pod's own service account, through a kubeconfig: left to itself, kubectl
// forgets that it is in a pod once it has a flag such as --request-timeout.
func connectionFlags(ctx context.Context, action pod.ResourceAction, log io.Writer) (*genericclioptions.ConfigFlags, error) {
	flags := genericclioptions.NewConfigFlags(true).WithDiscoveryBurst(300).WithDiscoveryQPS(50)
	flags.CacheDir = new(filepath.Join(cmp.Or(action.CacheFolder, action.Folder), "cache"))
	flags.WrapConfigFn = func(config *rest.Config) *rest.Config {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return stoppableTransport{patientTransport{next}, ctx} })
		config.WarningHandler = rest.NewWarningWriter(log, rest.WarningWriterOptions{})
		return config
	}
	own, err := rest.InClusterConfig()
	if err != nil || os.Getenv(clientcmd.RecommendedConfigPathEnvVar) != "" {
		return flags, nil //nolint:nilerr // The flags may name another cluster; connect says so if they do not.
	}
	const name = "pod"
	flags.KubeConfig = new(filepath.Join(action.Folder, "kubeconfig"))
	return flags, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: own.Host, CertificateAuthority: own.CAFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {TokenFile: own.BearerTokenFile}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: action.Namespace}},
		CurrentContext: name,
	}, *flags.KubeConfig)
}

// connect keeps kubectl from going to its default address when it has been given none.
func (k *kubectl) connect() (dynamic.Interface, error) {
	config, err := k.factory.ToRawKubeConfigLoader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) || err == nil && config.Host == clientcmd.ClusterDefaults.Server {
		return nil, errors.New(
			"a resource template needs its service account's token, and the pod has none; set automountServiceAccountToken: true",
		)
	}
	return k.factory.DynamicClient()
}

// patientTransport rides out an API server's restart. It repeats single requests, not the action, and a write
// only if it was never sent, so that nothing is created twice. client-go itself repeats what is throttled.
type patientTransport struct{ next http.RoundTripper }

const (
	firstPause = 100 * time.Millisecond
	lastPause  = 5 * time.Second
	patience   = 2 * time.Minute
)

func (t patientTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	for start, pause := time.Now(), firstPause; ; pause = min(2*pause, lastPause) {
		response, err := t.next.RoundTrip(request)
		if time.Since(start) > patience || !mayRepeat(request, response, err) {
			return response, err
		}
		if err == nil {
			_ = response.Body.Close() // It is not read.
		}
		select {
		case <-request.Context().Done():
			return nil, errors.Join(err, request.Context().Err())
		case <-time.After(pause):
		}
		if request.GetBody != nil {
			request = request.Clone(request.Context())
			request.Body, err = request.GetBody()
			if err != nil {
				return nil, err
			}
		}
	}
}

func mayRepeat(request *http.Request, response *http.Response, err error) bool {
	network, failed := errors.AsType[*net.OpError](err)
	if request.Method != http.MethodGet {
		return failed && network.Op == "dial" && (request.Body == nil || request.GetBody != nil)
	}
	return failed || err == nil && response.StatusCode >= http.StatusInternalServerError
}
