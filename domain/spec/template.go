package spec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/wakeline/wakeline/domain/expression"
)

// The names of the containers that Wakeline puts in a pod.
const (
	MainContainer = "main"
	ShimContainer = "wakeline-init"
)

// Template is a unit of work: a pod, or steps or a DAG that call other templates.
type Template struct {
	Name        string            `json:"name,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Inputs      Parameters        `json:"inputs,omitzero"`
	Outputs     Outputs           `json:"outputs,omitzero"`

	Container    *corev1.Container `json:"container,omitempty"`
	Script       *Script           `json:"script,omitempty"`
	Steps        [][]Step          `json:"steps,omitempty"`
	DAG          *DAG              `json:"dag,omitempty"`
	ContainerSet *ContainerSet     `json:"containerSet,omitempty"`
	Resource     *Resource         `json:"resource,omitempty"`
	HTTP         *HTTP             `json:"http,omitempty"`
	Data         *Data             `json:"data,omitempty"`
	Suspend      *Suspend          `json:"suspend,omitempty"`

	Parallelism   *int64         `json:"parallelism,omitempty"`
	FailFast      *bool          `json:"failFast,omitempty"`
	RetryStrategy *RetryStrategy `json:"retryStrategy,omitempty"`

	ActiveDeadlineSeconds *intstr.IntOrString `json:"activeDeadlineSeconds,omitempty"`
	Timeout               string              `json:"timeout,omitempty"`
	PendingTimeout        string              `json:"pendingTimeout,omitempty"`

	PodOptions
	Metadata          Metadata         `json:"metadata,omitzero"`
	PriorityClassName string           `json:"priorityClassName,omitempty"`
	InitContainers    []ExtraContainer `json:"initContainers,omitempty" patchStrategy:"merge" patchMergeKey:"name"`

	Sidecars []ExtraContainer `json:"sidecars,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	Daemon   *bool            `json:"daemon,omitempty"`

	ArchiveLocation *Location        `json:"archiveLocation,omitempty"`
	Synchronization *Synchronization `json:"synchronization,omitempty"`
	Memoize         *Memoize         `json:"memoize,omitempty"`
	Metrics         *Metrics         `json:"metrics,omitempty"`

	Plugin Plugin `json:"plugin,omitempty" patchStrategy:"replace"`
}

// Main is the container of a container or a script, and nil for any other template.
func (t *Template) Main() *corev1.Container {
	if t.Script != nil {
		return &t.Script.Container
	}
	return t.Container
}

// RunsAction reports whether the template's pod runs a program of Wakeline's own.
func (t *Template) RunsAction() bool { return t.Resource != nil || t.Data != nil || t.SendsRequest() }

// SendsRequest reports whether the template is an http or a plugin one, to which Argo gives no pod and no files.
func (t *Template) SendsRequest() bool { return t.HTTP != nil || len(t.Plugin) > 0 }

// RunsPod reports whether each call of the template is a pod.
func (t *Template) RunsPod() bool { return t.Main() != nil || t.ContainerSet != nil || t.RunsAction() }

// IsDaemon reports whether what follows the template's pod starts once that is ready.
func (t *Template) IsDaemon() bool { return t.Daemon != nil && *t.Daemon && t.RunsPod() }

// Script is a container that gets the path of Source as its last argument.
type Script struct {
	corev1.Container
	Source string `json:"source"`
}

// ExtraContainer is an init container or a sidecar.
type ExtraContainer struct {
	corev1.Container
	MirrorVolumeMounts bool `json:"mirrorVolumeMounts,omitempty"`
}

// ContainerSet is several containers in one pod. Only the one named main has inputs and outputs.
type ContainerSet struct {
	Containers    []Member             `json:"containers" patchStrategy:"merge" patchMergeKey:"name"`
	VolumeMounts  []corev1.VolumeMount `json:"volumeMounts,omitempty"`
	RetryStrategy *MemberRetries       `json:"retryStrategy,omitempty"`
}

// Member is a container of a set, which waits for those that it depends on.
type Member struct {
	corev1.Container
	Dependencies []string `json:"dependencies,omitempty"`
}

// MemberRetries runs a member's failed command again, in the same container.
type MemberRetries struct {
	Retries  *intstr.IntOrString `json:"retries"`
	Duration string              `json:"duration,omitempty"`
}

// Suspend waits until it is resumed, or Duration has passed.
type Suspend struct {
	Duration string `json:"duration,omitempty"`
}

// Step calls a template.
type Step struct {
	Name string `json:"name"`
	Target
	Inline       *Template   `json:"inline,omitempty"`
	Arguments    Parameters  `json:"arguments,omitzero"`
	When         string      `json:"when,omitempty"`
	ContinueOn   *ContinueOn `json:"continueOn,omitempty"`
	WithItems    []Item      `json:"withItems,omitzero"`
	WithParam    string      `json:"withParam,omitempty"`
	WithSequence *Sequence   `json:"withSequence,omitempty"`
	Handlers
}

// Loops reports whether the step runs once for each of a list of items. As in Argo, an empty
// withItems is no loop.
func (s *Step) Loops() bool {
	return len(s.WithItems) > 0 || s.WithParam != "" || s.WithSequence != nil
}

// Target names the template that a step calls.
type Target struct {
	Template    string       `json:"template,omitempty"`
	TemplateRef *TemplateRef `json:"templateRef,omitempty"`
}

// Dynamic reports whether the template that is named depends on tags.
func (t Target) Dynamic() bool {
	ref := t.TemplateRef
	return expression.HasTags(t.Template) || ref != nil && expression.HasTags(ref.Name+" "+ref.Template)
}

// TemplateRef borrows one template of a stored spec.
type TemplateRef struct {
	Name         string `json:"name"`
	Template     string `json:"template"`
	ClusterScope bool   `json:"clusterScope,omitempty"`
}

// DAG is tasks and their order.
type DAG struct {
	Tasks  []Task `json:"tasks" patchStrategy:"merge" patchMergeKey:"name"`
	Target string `json:"target,omitempty"`
	// FailFast only chooses which failed target gives the DAG its phase: the first, or the last.
	FailFast *bool `json:"failFast,omitempty"`
}

// Task is a step of a DAG.
type Task struct {
	Step
	Dependencies []string `json:"dependencies,omitempty"`
	Depends      string   `json:"depends,omitempty"`
}

// ContinueOn excuses a step's phase.
type ContinueOn struct {
	Error  bool `json:"error,omitempty"`
	Failed bool `json:"failed,omitempty"`
}

// Sequence is a loop over numbers.
type Sequence struct {
	Count  *intstr.IntOrString `json:"count,omitempty"`
	Start  *intstr.IntOrString `json:"start,omitempty"`
	End    *intstr.IntOrString `json:"end,omitempty"`
	Format string              `json:"format,omitempty"`
}

// Parameters is a template's inputs or a call's arguments.
type Parameters struct {
	Parameters []Parameter `json:"parameters,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	Artifacts  []Artifact  `json:"artifacts,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
}

// Find gives the parameter of that name, or nil.
func (p Parameters) Find(name string) *Parameter {
	for i := range p.Parameters {
		if p.Parameters[i].Name == name {
			return &p.Parameters[i]
		}
	}
	return nil
}

// Outputs is what a template declares that it produces. Every pod has a result and an exit code.
type Outputs struct {
	Parameters
	ExitCode Idle `json:"exitCode,omitzero"`
	Result   Idle `json:"result,omitzero"`
}

// Parameter is an argument, an input or an output.
type Parameter struct {
	Name        string     `json:"name"`
	Value       *string    `json:"value,omitempty"`
	Default     *string    `json:"default,omitempty"`
	ValueFrom   *ValueFrom `json:"valueFrom,omitempty"`
	GlobalName  string     `json:"globalName,omitempty"`
	Enum        []string   `json:"enum,omitzero"`
	Description string     `json:"description,omitempty"`
}

// ConfigMapKeyRef is the ConfigMap key that the parameter is read from, or nil.
func (p *Parameter) ConfigMapKeyRef() *corev1.ConfigMapKeySelector {
	if p.ValueFrom == nil {
		return nil
	}
	return p.ValueFrom.ConfigMapKeyRef
}

// ValueFrom is the source of a parameter's value.
type ValueFrom struct {
	Path            string                       `json:"path,omitempty"`
	Parameter       string                       `json:"parameter,omitempty"`
	Expression      string                       `json:"expression,omitempty"`
	ConfigMapKeyRef *corev1.ConfigMapKeySelector `json:"configMapKeyRef,omitempty"`
	Default         *string                      `json:"default,omitempty"`

	// JQFilter and JSONPath read a resource, Supplied waits for a user, and Event reads a webhook's payload.
	JQFilter string    `json:"jqFilter,omitempty"`
	JSONPath string    `json:"jsonPath,omitempty"`
	Supplied *struct{} `json:"supplied,omitempty"`
	Event    string    `json:"event,omitempty"`
}
