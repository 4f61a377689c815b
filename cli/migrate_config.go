package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/fromargo"
)

// isControllerConfig goes by the name, which Argo's Helm chart gives a prefix.
func isControllerConfig(m manifest) bool {
	configMap, is := m.Value.(*corev1.ConfigMap)
	return is && strings.HasSuffix(configMap.Name, "workflow-controller-configmap")
}

// findArgoConfig gives a file's only manifest, or else the controller's ConfigMap among several.
func findArgoConfig(path string) (manifest, error) {
	manifests, err := readManifests(os.Stdin, []string{path})
	if err != nil {
		return manifest{}, err
	}
	if len(manifests) > 1 {
		manifests = slices.DeleteFunc(manifests, func(m manifest) bool { return !isControllerConfig(m) })
	}
	if len(manifests) != 1 || manifests[0].Kind != "ConfigMap" {
		return manifest{}, fmt.Errorf("%s must hold one ConfigMap, that of Argo's controller", path)
	}
	return manifests[0], nil
}

func configOf(m manifest) (*fromargo.Config, error) {
	if len(m.DecodeFaults) > 0 {
		return nil, m.DecodeFaults
	}
	return fromargo.ReadConfig(m.Value.(*corev1.ConfigMap))
}

// takeArgoConfig sets the flags that have been left alone, and gives what stands for those that take files.
func (p *policyFlags) takeArgoConfig() (*spec.Workflow, events.Repository, error) {
	m, err := findArgoConfig(p.argoConfigFile)
	if err != nil {
		return nil, events.Repository{}, err
	}
	config, err := configOf(m)
	if err != nil {
		return nil, events.Repository{}, m.locate(err)
	}
	for _, setting := range config.Settings {
		switch {
		case p.flags.Changed(setting.Flag):
			setting.Support, setting.Detail = "outranked", "by --"+setting.Flag
		case setting.Support == fromargo.Unsupported:
			err = errors.Join(err, fmt.Errorf("%s is not supported: %s", setting.Key, setting.Detail))
			continue
		case setting.Value != "":
			if invalid := p.flags.Set(setting.Flag, setting.Value); invalid != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", setting.Key, invalid))
			}
		}
		klog.InfoS("a key of --argo-config is "+string(setting.Support), "key", setting.Key, "detail", setting.Detail)
	}
	return config.Defaults, config.Repository, err
}
