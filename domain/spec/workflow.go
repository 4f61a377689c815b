// Package spec is Argo's manifests: their types, how they are read and checked, and how a step finds
// its template. Every field of Argo's schema is honoured, or has the type Idle or Unsupported.
package spec

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// APIVersion is the group and version of every manifest.
const APIVersion = "argoproj.io/v1alpha1"

// Labels and annotations that Argo's clients read.
const (
	argoPrefix = "workflows.argoproj.io/"

	LabelPhase           = argoPrefix + "phase"
	LabelCompleted       = argoPrefix + "completed"
	LabelCreator         = argoPrefix + "creator"
	LabelWorkflow        = argoPrefix + "workflow"
	LabelCron            = argoPrefix + "cron-workflow"
	LabelTemplate        = argoPrefix + "workflow-template"
	LabelClusterTemplate = argoPrefix + "cluster-workflow-template"
	LabelBinding         = argoPrefix + "workflow-event-binding"
	LabelResubmittedFrom = argoPrefix + "resubmitted-from-workflow"

	AnnotationScheduledTime = argoPrefix + "scheduled-time"
	AnnotationDisplayName   = argoPrefix + "display-name"
	AnnotationPodNameFormat = argoPrefix + "pod-name-format"
	AnnotationNodeName      = argoPrefix + "node-name"
	AnnotationNodeID        = argoPrefix + "node-id"
	AnnotationProgress      = argoPrefix + "progress"
)

// Unsupported is the type of a field that Argo has and Wakeline refuses by name.
type Unsupported struct{}

// Idle is the type of a field that Argo takes and does not act on. It is warned about, and not kept.
type Idle struct{}

// ServerOwned is the type of a status, which an exported manifest carries and a submitter cannot set.
type ServerOwned struct{}

// Header is what every manifest starts with.
type Header struct {
	APIVersion string            `json:"apiVersion,omitempty"`
	Kind       string            `json:"kind,omitempty"`
	Metadata   metav1.ObjectMeta `json:"metadata"`
}

// Workflow is one run.
type Workflow struct {
	Header
	Spec   WorkflowSpec `json:"spec"`
	Status ServerOwned  `json:"status,omitzero"`
}

// WorkflowTemplate is a stored spec, of a namespace or of the cluster.
type WorkflowTemplate struct {
	Header
	Spec   WorkflowSpec `json:"spec"`
	Status ServerOwned  `json:"status,omitzero"`
}

// WorkflowSpec says what a workflow runs.
type WorkflowSpec struct {
	Entrypoint          string               `json:"entrypoint,omitempty"`
	Arguments           Parameters           `json:"arguments,omitzero"`
	Templates           []Template           `json:"templates,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	TemplateDefaults    *Template            `json:"templateDefaults,omitempty"`
	WorkflowTemplateRef *WorkflowTemplateRef `json:"workflowTemplateRef,omitempty"`

	Parallelism           *int64         `json:"parallelism,omitempty"`
	Priority              *int32         `json:"priority,omitempty"`
	ActiveDeadlineSeconds *int64         `json:"activeDeadlineSeconds,omitempty"`
	RetryStrategy         *RetryStrategy `json:"retryStrategy,omitempty"`
	Shutdown              string         `json:"shutdown,omitempty"`

	TTLStrategy         *TTLStrategy                      `json:"ttlStrategy,omitempty"`
	PodGC               *PodGC                            `json:"podGC,omitempty"`
	PodDisruptionBudget *policyv1.PodDisruptionBudgetSpec `json:"podDisruptionBudget,omitempty"`

	Handlers
	WorkflowPodOptions

	Suspend          *bool             `json:"suspend,omitempty"`
	Synchronization  *Synchronization  `json:"synchronization,omitempty"`
	Metrics          *Metrics          `json:"metrics,omitempty"`
	WorkflowMetadata *WorkflowMetadata `json:"workflowMetadata,omitempty"`

	ArchiveLogs           *bool                          `json:"archiveLogs,omitempty"`
	ArtifactGC            *WorkflowArtifactGC            `json:"artifactGC,omitempty"`
	ArtifactRepositoryRef *RepositoryRef                 `json:"artifactRepositoryRef,omitempty"`
	VolumeClaimTemplates  []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates,omitempty"`
	VolumeClaimGC         *VolumeClaimGC                 `json:"volumeClaimGC,omitempty"`

	ExecutorPlugins []ExecutorPlugin `json:"executorPlugins,omitempty"`
}

// WorkflowMetadata is added to the workflow's own.
type WorkflowMetadata struct {
	Metadata
	LabelsFrom map[string]LabelFrom `json:"labelsFrom,omitempty"`
}

// LabelFrom works a label's value out when the workflow starts.
type LabelFrom struct {
	Expression string `json:"expression"`
}

// VolumeClaimGC says when the claims are deleted: OnWorkflowSuccess, the default, or OnWorkflowCompletion.
type VolumeClaimGC struct {
	Strategy string `json:"strategy,omitempty"`
}

// WorkflowPodOptions are the fields of a spec that shape its pods.
type WorkflowPodOptions struct {
	PodOptions
	PodMetadata          Metadata                      `json:"podMetadata,omitzero"`
	PodPriorityClassName string                        `json:"podPriorityClassName,omitempty"`
	ImagePullSecrets     []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	HostNetwork          *bool                         `json:"hostNetwork,omitempty"`
	DNSPolicy            corev1.DNSPolicy              `json:"dnsPolicy,omitempty"`
	DNSConfig            *corev1.PodDNSConfig          `json:"dnsConfig,omitempty"`
}

// PodOptions are the pod fields that both a spec and a template can set.
type PodOptions struct {
	Scheduling
	Volumes                      []corev1.Volume              `json:"volumes,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	ServiceAccountName           string                       `json:"serviceAccountName,omitempty"`
	AutomountServiceAccountToken *bool                        `json:"automountServiceAccountToken,omitempty"`
	SecurityContext              *corev1.PodSecurityContext   `json:"securityContext,omitempty"`
	SchedulerName                string                       `json:"schedulerName,omitempty"`
	HostAliases                  []corev1.HostAlias           `json:"hostAliases,omitempty" patchStrategy:"merge" patchMergeKey:"ip"`
	PodResources                 *corev1.ResourceRequirements `json:"podResources,omitempty"`
	ResourceClaims               []corev1.PodResourceClaim    `json:"resourceClaims,omitempty"`
	PodSpecPatch                 string                       `json:"podSpecPatch,omitempty"`
	Executor                     *Executor                    `json:"executor,omitempty"`
}

// Scheduling is what a pod also inherits from the steps or DAG template around it.
type Scheduling struct {
	NodeSelector map[string]string   `json:"nodeSelector,omitempty"`
	Affinity     *corev1.Affinity    `json:"affinity,omitempty"`
	Tolerations  []corev1.Toleration `json:"tolerations,omitempty" patchStrategy:"merge" patchMergeKey:"key"`
}

// Executor names the account for calls that Argo's executor makes to Kubernetes. The shim makes none.
type Executor struct {
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
}

// Metadata is a pod's labels and annotations.
type Metadata struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// WorkflowTemplateRef takes a whole stored spec.
type WorkflowTemplateRef struct {
	Name         string `json:"name"`
	ClusterScope bool   `json:"clusterScope,omitempty"`
}

// TTLStrategy says how long a finished workflow stays live.
type TTLStrategy struct {
	SecondsAfterCompletion *int32 `json:"secondsAfterCompletion,omitempty"`
	SecondsAfterSuccess    *int32 `json:"secondsAfterSuccess,omitempty"`
	SecondsAfterFailure    *int32 `json:"secondsAfterFailure,omitempty"`
}

// PodGC says which finished pods are deleted, and when.
type PodGC struct {
	Strategy            string                `json:"strategy,omitempty"`
	LabelSelector       *metav1.LabelSelector `json:"labelSelector,omitempty"`
	DeleteDelayDuration string                `json:"deleteDelayDuration,omitempty"`
}

// The strategies of PodGC.
const (
	OnPodCompletion      = "OnPodCompletion"
	OnPodSuccess         = "OnPodSuccess"
	OnWorkflowCompletion = "OnWorkflowCompletion"
	OnWorkflowSuccess    = "OnWorkflowSuccess"
)

// The values of WorkflowSpec.Shutdown.
const (
	ShutdownStop      = "Stop"
	ShutdownTerminate = "Terminate"
)
