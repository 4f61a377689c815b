package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/wakeline/wakeline/adapters/kubernetes"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/service"
)

// workloadFlags are what the operator says about the pods, the events and the finished workflows in the cluster.
type workloadFlags struct {
	mainContainer string
	podGCDelay    time.Duration
	podsPerSecond float64
	podBurst      int
	keep          map[string]int
	workers       pod.Workers

	workflowEvents, nodeEvents, nodeEventsAsPod bool

	flags *pflag.FlagSet
}

var keptPhases = map[string]events.Phase{"succeeded": events.Succeeded, "failed": events.Failed, "errored": events.Error}

func (w *workloadFlags) add(flags *pflag.FlagSet) {
	w.flags = flags
	flags.StringVar(&w.mainContainer, "main-container", "",
		"a container, as YAML or JSON, that lies under those which do a step's own work")
	flags.DurationVar(&w.podGCDelay, "pod-gc-delay", 5*time.Second, "podGC's delay, for a workflow that names none")
	flags.Float64Var(&w.podsPerSecond, "pod-rate", 0, "how many pods may be created in a second (default no limit)")
	flags.IntVar(&w.podBurst, "pod-burst", 1, "how many pods may be created at once under --pod-rate")
	flags.StringToIntVar(&w.keep, "keep-workflows", nil,
		"how many finished workflows stay live, as in succeeded=10,failed=3,errored=3; older ones are deleted")
	flags.StringVar((*string)(&w.workers.Reuse), "reuse", "",
		"workflow, namespace or never: wakeline.io/reuse for steps that have none (default: only steps without a container share)")
	flags.DurationVar(&w.workers.MaxAge, "worker-max-age", pod.DefaultWorkerMaxAge,
		"the age at which a worker is replaced, so that a moved tag or a changed Secret takes effect")
	flags.BoolVar(&w.workflowEvents, "kubernetes-events", true, "create a Kubernetes event when a workflow starts and ends")
	flags.BoolVar(&w.nodeEvents, "node-events", false, "create a Kubernetes event when a node runs and ends")
	flags.BoolVar(&w.nodeEventsAsPod, "node-events-as-pod", false, "have a node's events be about its pod")
}

// apply needs the options' policy.
func (w *workloadFlags) apply(options *service.Options) error {
	if w.mainContainer != "" {
		options.MainContainer = &corev1.Container{}
		if err := decodeSetting("--main-container", []byte(w.mainContainer), options.MainContainer); err != nil {
			return err
		}
	}
	if w.podsPerSecond < 0 || math.IsNaN(w.podsPerSecond) || w.podBurst < 0 || w.podGCDelay < 0 {
		return errors.New("--pod-rate, --pod-burst and --pod-gc-delay must not be negative")
	}
	if reuse := w.workers.Reuse; reuse != "" && !reuse.IsValid() {
		return fmt.Errorf("--reuse: %q is not one of workflow, namespace, never", reuse)
	}
	if w.workers.MaxAge < time.Second {
		return fmt.Errorf("--worker-max-age: %s is less than a second", w.workers.MaxAge)
	}
	options.Workers = w.workers
	policy := &options.Policy
	policy.PodsPerSecond, policy.PodBurst = w.podsPerSecond, w.podBurst
	if w.flags.Changed("pod-gc-delay") {
		policy.Defaults = cmp.Or(policy.Defaults, &spec.Workflow{})
		gc := cmp.Or(policy.Defaults.Spec.PodGC, &spec.PodGC{})
		gc.DeleteDelayDuration = cmp.Or(gc.DeleteDelayDuration, w.podGCDelay.String())
		policy.Defaults.Spec.PodGC = gc
	}
	options.Keep = service.Keep{}
	for word, most := range w.keep {
		phase, known := keptPhases[word]
		if !known || most < 0 {
			return fmt.Errorf("--keep-workflows: %s=%d must be succeeded, failed or errored, with a count from 0", word, most)
		}
		options.Keep[phase] = most
	}
	return nil
}

// emitter gives nil if no events are wanted.
func (w *workloadFlags) emitter(cluster *rest.Config) (service.EventEmitter, error) {
	if !w.workflowEvents && !w.nodeEvents {
		return nil, nil
	}
	emitter, err := kubernetes.NewEventEmitter(cluster)
	emitter.OnlyNodes = !w.workflowEvents
	if w.nodeEvents {
		emitter.Nodes = projections.NewNodeEvents(w.nodeEventsAsPod)
	}
	return emitter, err
}
