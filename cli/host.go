package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/wakeline/wakeline/adapters/kubernetes"
	"github.com/wakeline/wakeline/adapters/local"
	"github.com/wakeline/wakeline/adapters/registry"
	"github.com/wakeline/wakeline/client/manifestfile"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/service"
)

// host is the flags of the commands that run the service: run, dev and serve.
type host struct {
	listen   []string
	logLevel string

	kubeconfig, kubeContext string
	mirror, entrypointsFile string
	shim                    pod.Shim
	shimResources           string

	access            accessFlags
	policy            policyFlags
	bridge            bridgeFlags
	retention         service.Retention
	workloads         workloadFlags
	dashboard         dashboardFlags
	notify            notifyFlags
	traces            traceFlags
	artifactEndpoints []string

	local        local.Options
	localObjects []string
}

func (h *host) addFlags(flags *pflag.FlagSet, listen, logLevel string) {
	flags.StringSliceVar(&h.listen, "listen", []string{listen}, "the addresses to serve at")
	flags.StringVar(&h.logLevel, "log-level", logLevel, "debug, info, warn or error")
	flags.StringVar(&h.kubeconfig, "kubeconfig", "", "run pods on the cluster of this file")
	flags.StringVar(&h.kubeContext, "context", "", "the context in that file (default its current one)")
	flags.StringVar(&h.shim.CallbackURL, "callback-url", "",
		"this service's URL as pods see it, which large outputs are sent to")
	flags.StringVar(&h.shim.Image, "shim-image", "wakeline-shim:latest", "the image that holds /wakeline-shim")
	flags.StringVar(&h.shim.ArtifactsImage, "shim-artifacts-image", "",
		"the image that also holds /wakeline-artifacts (default --shim-image, with -artifacts after its tag)")
	flags.StringVar(&h.shim.ActionsImage, "shim-actions-image", "",
		"the image that also holds /wakeline-actions (default --shim-image, with -actions after its tag)")
	flags.StringVar((*string)(&h.shim.PullPolicy), "shim-pull-policy", string(corev1.PullIfNotPresent),
		"those images' pull policy")
	flags.StringSliceVar(&h.shim.PullSecrets, "shim-pull-secret", nil,
		"pull secrets for those images, in each workflow's namespace")
	flags.StringVar(&h.shimResources, "shim-resources", "",
		"the requests and limits of Wakeline's own containers, as YAML or JSON (default by the step's)")
	flags.StringVar(&h.mirror, "registry-mirror", "",
		"the URL of a registry that answers for all others when an entrypoint is looked up")
	flags.StringVar(&h.entrypointsFile, "entrypoints", "",
		"a YAML file that maps images to {entrypoint, cmd}, ahead of any registry")
	flags.StringSliceVar(&h.artifactEndpoints, "artifact-endpoints", nil,
		"endpoints of S3 and Azure, beside the repositories', that the service may serve artifacts from")
	addRetentionFlags(flags, &h.retention)
	h.workloads.add(flags)
	h.dashboard.add(flags)
	h.traces.add(flags)
	h.notify.add(flags)
	h.policy.add(flags)
}

func (h *host) addLocalFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&h.local.Ignore, "local-ignore", nil,
		"pod fields that the local runner should do without, in place of refusing them")
	flags.StringSliceVar(&h.localObjects, "local-objects", nil, "files of ConfigMaps and Secrets for local pods")
}

func (h *host) logger(out io.Writer, forPeople bool) (zerolog.Logger, error) {
	level, err := zerolog.ParseLevel(h.logLevel)
	if err != nil {
		return zerolog.Nop(), fmt.Errorf("--log-level: %q is not one of debug, info, warn, error", h.logLevel)
	}
	if forPeople {
		out = zerolog.ConsoleWriter{Out: out, NoColor: terminalOf(out) == nil, TimeFormat: time.TimeOnly}
	}
	zerolog.TimeFieldFormat = time.RFC3339Nano
	log := zerolog.New(out).Level(level).With().Timestamp().Logger()
	klog.SetSlogLogger(slog.New(zerolog.NewSlogHandler(log.Level(max(level, zerolog.InfoLevel)))))
	return log, nil
}

// options listens, and reads the files that the flags name. Without a cluster, pods run under localFolder.
func (h *host) options(cluster *rest.Config, localFolder string) (options service.Options, err error) {
	options.Policy, err = h.policy.read()
	if err != nil {
		return options, err
	}
	images, err := h.images()
	if err != nil {
		return options, err
	}
	if err := h.dashboard.apply(&options); err != nil {
		return options, err
	}
	if err := errors.Join(h.workloads.apply(&options), h.notify.apply(&options), h.traces.apply(&options)); err != nil {
		return options, err
	}
	options.ArtifactEndpoints, options.Retention = h.artifactEndpoints, h.retention
	options.Shim, err = h.shim.WithImages()
	if err != nil {
		return options, fmt.Errorf("--shim-image: %w; give --shim-artifacts-image and --shim-actions-image too", err)
	}
	if err := h.access.apply(&options, cluster); err != nil {
		return options, err
	}
	if h.policy.sso != nil {
		if err := applySSO(&options.Access, h.policy.sso, cluster, options.Policy.Namespace); err != nil {
			return options, fmt.Errorf("--argo-config: sso: %w", err)
		}
	}
	if err := h.bridge.apply(&options, cluster); err != nil {
		return options, err
	}
	if h.shimResources != "" {
		options.Shim.Resources = &corev1.ResourceRequirements{}
		if err := decodeSetting("--shim-resources", []byte(h.shimResources), options.Shim.Resources); err != nil {
			return options, err
		}
	}
	for _, address := range h.listen {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return options, err
		}
		options.Listeners = append(options.Listeners, listener)
	}
	if len(options.Listeners) == 0 {
		return options, errors.New("--listen: needs an address")
	}
	if cluster != nil {
		options.Cluster = func(installation string) (service.Cluster, error) {
			adapter, err := kubernetes.New(cluster, installation, images, options.Namespaces...)
			if err != nil {
				return nil, err
			}
			adapter.Shim = options.Shim
			return adapter, nil
		}
		options.EventEmitter, err = h.workloads.emitter(cluster)
		return options, err
	}
	options.Shim.CallbackURL = cmp.Or(options.Shim.CallbackURL, urlOf(options))
	options.DashboardURL = cmp.Or(options.DashboardURL, urlOf(options)+options.BasePath)
	options.Shim.NoAnnouncements = true
	options.ArtifactFolder = filepath.Join(localFolder, "artifacts")
	h.local.ArtifactFolder = options.ArtifactFolder
	if repository := &options.Policy.Repository; repository.IsZero() {
		repository.Folder, repository.KeyFormat = &events.Folder{}, spec.DefaultKeyFormat
	}
	runner, err := h.localRunner(localFolder, images)
	options.Cluster = func(string) (service.Cluster, error) { return runner, nil }
	return options, err
}

// urlOf is where this machine reaches the service.
func urlOf(options service.Options) string {
	address := *options.Listeners[0].Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if options.Certificate != nil {
		return "https://" + address.String()
	}
	return "http://" + address.String()
}

// cluster gives nil unless --kubeconfig names one: a kubeconfig that happens to be there may be production's.
func (h *host) cluster() (*rest.Config, error) {
	if h.kubeconfig == "" {
		if h.kubeContext != "" {
			return nil, errors.New("--context needs --kubeconfig")
		}
		return nil, nil
	}
	loader := &clientcmd.ClientConfigLoadingRules{ExplicitPath: h.kubeconfig}
	overrides := &clientcmd.ConfigOverrides{CurrentContext: h.kubeContext}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(loader, overrides).ClientConfig()
}

func (h *host) images() (*registry.Resolver, error) {
	table := h.policy.argoImages
	if h.entrypointsFile != "" {
		table = nil
		if err := readSetting(h.entrypointsFile, &table); err != nil {
			return nil, err
		}
	}
	return registry.New(table, h.mirror)
}

func readSetting(path string, into any) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return decodeSetting(path, content, into)
}

func decodeSetting(name string, content []byte, into any) error {
	documents, err := spec.ReadDocuments(content)
	for _, document := range documents {
		err = errors.Join(err, document.Decode(into).Err())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (h *host) localRunner(folder string, images *registry.Resolver) (*local.Runner, error) {
	objects, err := manifestfile.Read(os.Stdin, h.localObjects)
	if err != nil {
		return nil, err
	}
	if err := checkKinds(objects, "ConfigMap", "Secret"); err != nil {
		return nil, err
	}
	h.supply(objects)
	h.local.Folder, h.local.Entrypoint = filepath.Join(folder, "pods"), images.Listed
	h.local.Executable, err = os.Executable()
	if err != nil {
		return nil, err
	}
	return local.New(h.local)
}

// supply gives local pods the ConfigMaps and Secrets among the manifests.
func (h *host) supply(manifests []manifestfile.Manifest) {
	for _, m := range manifests {
		switch object := m.Value.(type) {
		case *corev1.ConfigMap:
			h.local.ConfigMaps = append(h.local.ConfigMaps, *object)
		case *corev1.Secret:
			h.local.Secrets = append(h.local.Secrets, *object)
		}
	}
}
