package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/fromargo"
)

// maxLogBytes bounds what each worker that saves a log holds in memory.
const maxLogBytes = 16 << 20

// policyFlags are what the operator says about workflows.
type policyFlags struct {
	controller.Policy
	defaultsFile, repositoryFile string
	strict                       bool
	strictAllow                  []string
	argoConfigFile               string
	// argoImages are the entrypoints in that file, once it has been read.
	argoImages map[string]pod.Entrypoint
	flags      *pflag.FlagSet
	// sso is that of Argo's ConfigMap, unless there is an access file.
	sso *fromargo.SSO
}

func (p *policyFlags) add(flags *pflag.FlagSet) {
	p.flags = flags
	flags.StringVar(&p.argoConfigFile, "argo-config", "",
		"a file of the ConfigMap of Argo's controller, for its repository, defaults and limits; flags outrank it")
	flags.StringVar(&p.defaultsFile, "workflow-defaults", "",
		"a YAML file of {metadata, spec} that lies under every workflow")
	flags.StringVar(&p.repositoryFile, "artifact-repository", "",
		"a YAML file of the repository for namespaces that have none of their own")
	flags.BoolVar(&p.strict, "strict", false,
		"run only stored templates, and let submitters set only their arguments and a few harmless fields")
	flags.StringSliceVar(&p.strictAllow, "strict-allow", nil,
		"more fields of a spec that submitters may set, as in entrypoint or nodeSelector.zone")
	flags.IntVar(&p.Parallelism, "parallelism", 0, "how many workflows may run at once (default no limit)")
	flags.IntVar(&p.NamespaceParallelism, "namespace-parallelism", 0,
		"how many workflows of one namespace may run at once (default no limit)")
	flags.IntVar(&p.LogBytes, "log-bytes", 1<<20,
		"how much of the end of each container's log to keep in the database; 0 keeps none")
	flags.StringSliceVar(&p.SharedNamespaces, "shared-lock-namespaces", nil, "namespaces whose locks any workflow may use")
	flags.StringVar(&p.Namespace, "own-namespace", "",
		"Wakeline's namespace, whose repositories and locks any workflow may use (default its pod's)")
}

// useOwnPod is for a Wakeline that runs in a pod.
func (p *policyFlags) useOwnPod() error {
	if p.Namespace != "" {
		return nil
	}
	namespace, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	if err != nil {
		return fmt.Errorf("--own-namespace is required: %w", err)
	}
	p.Namespace = strings.TrimSpace(string(namespace))
	return nil
}

func (p *policyFlags) read() (policy controller.Policy, err error) {
	if p.argoConfigFile != "" {
		p.Defaults, p.Repository, err = p.takeArgoConfig()
		if err != nil {
			return policy, fmt.Errorf("--argo-config: %w", err)
		}
	}
	policy = p.Policy
	if policy.Parallelism < 0 || policy.NamespaceParallelism < 0 {
		return policy, errors.New("--parallelism and --namespace-parallelism must be at least 0, which is no limit")
	}
	if policy.LogBytes < 0 || policy.LogBytes > maxLogBytes {
		return policy, fmt.Errorf("--log-bytes must be from 0 to %d; archiveLogs keeps logs of any size", maxLogBytes)
	}
	if err := checkNamespaces("--own-namespace", strings.Fields(policy.Namespace)); err != nil {
		return policy, err
	}
	if err := checkNamespaces("--shared-lock-namespaces", policy.SharedNamespaces); err != nil {
		return policy, err
	}
	if p.strict {
		policy.Strict, err = spec.NewStrict(p.strictAllow)
		if err != nil {
			return policy, fmt.Errorf("--strict-allow: %w", err)
		}
	} else if len(p.strictAllow) > 0 {
		return policy, errors.New("--strict-allow needs --strict")
	}
	if p.defaultsFile != "" {
		policy.Defaults, err = readDefaults(p.defaultsFile)
		if err != nil {
			return policy, fmt.Errorf("--workflow-defaults: %w", err)
		}
	}
	if p.repositoryFile != "" {
		content, err := os.ReadFile(p.repositoryFile)
		if err != nil {
			return policy, fmt.Errorf("--artifact-repository: %w", err)
		}
		repository, err := spec.ReadRepository(content)
		if err != nil {
			return policy, fmt.Errorf("--artifact-repository: %s: %w", p.repositoryFile, err)
		}
		policy.Repository = repository.Resolved()
	}
	return policy, nil
}

func checkNamespaces(flag string, names []string) error {
	for _, name := range names {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("%s: %q is not the name of a namespace", flag, name)
		}
	}
	return nil
}

// readDefaults refuses at the start what would make every submission fail.
func readDefaults(path string) (*spec.Workflow, error) {
	defaults := &spec.Workflow{}
	if err := readSetting(path, defaults); err != nil {
		return nil, err
	}
	return defaults, fromargo.CheckDefaults(defaults)
}
