package pod

import (
	"strings"

	"github.com/wakeline/wakeline/domain/spec"
)

// kubeflowLabels is the prefix of the labels by which Kubeflow Pipelines knows its pods. Its metadata writer and its
// cache wait for those to be labelled as completed.
const kubeflowLabels = "pipelines.kubeflow.org/"

// markUnfinished gives Argo's label "completed" to a pod whose manifest names it, or whose client reads it. The
// others do without, since changing it costs a write.
func markUnfinished(labels map[string]string) {
	for key := range labels {
		if key == spec.LabelCompleted || strings.HasPrefix(key, kubeflowLabels) {
			labels[spec.LabelCompleted] = "false"
			return
		}
	}
}
