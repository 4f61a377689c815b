package cli

import (
	"errors"
	"fmt"

	"k8s.io/klog/v2"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/fromargo"
)

// takeArgoConfig sets the flags that have been left alone, and gives what stands for those that take files.
func (p *policyFlags) takeArgoConfig() (*spec.Workflow, events.Repository, error) {
	m, err := fromargo.FindConfig(p.argoConfigFile)
	if err != nil {
		return nil, events.Repository{}, err
	}
	config, err := fromargo.ConfigOf(m)
	if err != nil {
		return nil, events.Repository{}, m.Locate(err)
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
	if !p.flags.Changed("access-file") {
		p.sso = config.SSO
	}
	p.argoImages = config.Images
	return config.Defaults, config.Repository, err
}
