package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/wakeline/wakeline/service"
)

// bridgeFlags say which part of a cluster is this installation's, and whether Kubernetes objects are a way in.
type bridgeFlags struct {
	on         bool
	instanceID string
	namespaces []string
}

func (b *bridgeFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&b.on, "bridge", false,
		"take in the Workflows, crons and templates that are created in Kubernetes, and mirror all others there")
	flags.StringVar(&b.instanceID, "instance-id", "",
		"the controller-instanceid label of pods, and of the objects that the bridge takes in and makes")
	flags.StringSliceVar(&b.namespaces, "namespaces", nil, "work in these namespaces alone (default all)")
}

func (b *bridgeFlags) apply(options *service.Options, cluster *rest.Config) error {
	if faults := validation.IsValidLabelValue(b.instanceID); len(faults) > 0 {
		return fmt.Errorf("--instance-id: %s", faults[0])
	}
	if err := checkNamespaces("--namespaces", b.namespaces); err != nil {
		return err
	}
	options.InstanceID, options.Namespaces = b.instanceID, slices.Compact(slices.Sorted(slices.Values(b.namespaces)))
	if b.on {
		options.Bridge, options.Policy.Bridged = cluster, true
	}
	return nil
}
