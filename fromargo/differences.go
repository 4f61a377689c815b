package fromargo

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
)

// Finding is something about one field of a manifest.
type Finding struct {
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`
	// Rule names a deliberate difference.
	Rule string `json:"rule,omitempty"`
	// In names the stored template that has the field, if the manifest only refers to it.
	In string `json:"in,omitempty"`
}

// rules are the deliberate differences of docs/compatibility.md that a manifest can show.
var rules = map[string]string{
	"backoff":        "the backoff is waited although there is no limit",
	"anti-affinity":  "it goes by the node's name, not by its hostname label",
	"budget":         "the budget is translated, and selects only the workflow's pods",
	"unquoted":       "the text stays as it is written, where Argo reads a number or a boolean; quote what you mean",
	"jsonpath":       "a filter that Argo misreads selects what it says, and one with a mistake fails",
	"late-tick":      "a tick may start up to 60 s late, where Argo would miss it",
	"time-zone":      "the schedule is in UTC, not in the controller's time zone",
	"foreign-lock":   "a lock of another namespace must be Wakeline's own or among --shared-lock-namespaces",
	"cache":          "the cache is in Postgres and is the namespace's own, so it starts empty",
	"daemon":         "steps wait for the daemon to stop, and it takes no room under spec.parallelism once it is ready",
	"own-bucket":     "the bucket or credentials count although the location is not whole, where Argo keeps only the key",
	"artifact-gc":    "only what the workflow wrote is deleted, and its removal does not wait for that",
	"s3-credentials": "roleARN is assumed with static keys too, ~/.aws is read only if a variable names it, and caSecret adds to the public authorities",
	"git-branch":     "the branch counts without singleBranch",
	"action-pod":     "it runs in a worker under the workflow's service account, and a result over 2 MiB fails it",
	"plugin":         "an answer that is not final needs a requeue and shows only in the log, and artifacts in one are an Error",
	"owner":          "the owner is a ConfigMap that goes with the workflow, and the object must be in its namespace",
	"output-default": "the default also covers a path that matches nothing",
	"set-retries":    "retries: N gives N+1 runs, where Argo gives N",
	"helper-patch":   "a patch for init or wait goes to Wakeline's own containers, which not every pod has",
	"argo-object":    "Wakeline sees and acts on objects of Argo's kinds only with --bridge",
	"stored-limit":   "the limit is not imported from Argo's database; set it again with `argo sync`",
	"milliseconds":   "it has the milliseconds, where Argo gives .000",
	"event-header":   "headers that look like credentials are not offered to expressions",
	"pod-label":      "only pods whose metadata names the label workflows.argoproj.io/completed, and Kubeflow's, have it",
}

var textRules = map[string]*regexp.Regexp{
	"jsonpath":     regexp.MustCompile(`(?s)\bjsonpath\(.*\[\?`),
	"milliseconds": regexp.MustCompile(`\bworkflow\.creationTimestamp\.L\b`),
	"pod-label":    regexp.MustCompile(regexp.QuoteMeta(spec.LabelCompleted)),
	"event-header": regexp.MustCompile(`(?i)\bmetadata\[["']x-[^"']*(token|secret|auth|key|password|signature|cookie|credential)`),
}

var (
	helperName = regexp.MustCompile(`\bname["']?\s*:\s*["']?(init|wait)(["',}\s]|$)`)
	argoKind   = regexp.MustCompile(`\bkind["']?\s*:\s*["']?(Cron|Cluster)?Workflow(Template)?\b`)
)

type findings struct {
	all       []Finding
	namespace string
}

func (f *findings) note(applies bool, rule string, path *field.Path) {
	if applies {
		f.all = append(f.all, Finding{Path: path.String(), Message: rules[rule], Rule: rule})
	}
}

// Differences gives those that apply to a manifest of a namespace, given as its type of package spec.
func Differences(manifest any, namespace string) []Finding {
	f, path := &findings{namespace: namespace}, field.NewPath("spec")
	switch m := manifest.(type) {
	case *spec.Workflow:
		f.inSpec(&m.Spec, path)
	case *spec.WorkflowTemplate:
		f.inSpec(&m.Spec, path)
	case *spec.WorkflowEventBinding:
		inTexts(f, m.Spec, path)
	case *spec.CronWorkflow:
		zoneless := slices.ContainsFunc(m.Spec.Schedules,
			func(schedule string) bool { return !strings.Contains(schedule, "TZ=") })
		f.note(m.Spec.Timezone == "" && zoneless, "time-zone", path.Child("timezone"))
		f.note(m.Spec.StartingDeadlineSeconds == nil, "late-tick", path.Child("startingDeadlineSeconds"))
		f.inSpec(&m.Spec.WorkflowSpec, path.Child("workflowSpec"))
	}
	return f.all
}

func inTexts[T any](f *findings, value T, path *field.Path) {
	names := slices.Sorted(maps.Keys(textRules))
	expression.MapStrings(value, path, func(at *field.Path, text string) string {
		for _, rule := range names {
			f.note(textRules[rule].MatchString(text), rule, at)
		}
		return text
	})
}

func (f *findings) inSpec(s *spec.WorkflowSpec, path *field.Path) {
	f.note(s.PodDisruptionBudget != nil, "budget", path.Child("podDisruptionBudget"))
	f.note(s.ArtifactGC != nil && collects(&s.ArtifactGC.ArtifactGC), "artifact-gc", path.Child("artifactGC"))
	f.note(helperName.MatchString(s.PodSpecPatch), "helper-patch", path.Child("podSpecPatch"))
	f.inRetry(s.RetryStrategy, path)
	f.inLocks(s.Synchronization, path)
	f.inArtifacts(s.Arguments.Artifacts, path.Child("arguments"))
	if s.TemplateDefaults != nil {
		f.inTemplate(s.TemplateDefaults, path.Child("templateDefaults"))
	}
	for i := range s.Templates {
		f.inTemplate(&s.Templates[i], path.Child("templates").Index(i))
	}
	inTexts(f, *s, path)
}

func (f *findings) inTemplate(t *spec.Template, path *field.Path) {
	f.note(t.Memoize != nil, "cache", path.Child("memoize"))
	f.note(t.IsDaemon(), "daemon", path.Child("daemon"))
	f.note(t.HTTP != nil, "action-pod", path.Child("http"))
	f.note(t.Data != nil, "action-pod", path.Child("data"))
	f.note(len(t.Plugin) > 0, "plugin", path.Child("plugin"))
	f.note(t.Resource != nil && t.Resource.SetOwnerReference, "owner", path.Child("resource", "setOwnerReference"))
	f.note(t.Resource != nil && argoKind.MatchString(t.Resource.Manifest), "argo-object",
		path.Child("resource", "manifest"))
	f.note(t.RunsPod() && helperName.MatchString(t.PodSpecPatch), "helper-patch", path.Child("podSpecPatch"))
	f.note(t.ContainerSet != nil && t.ContainerSet.RetryStrategy != nil, "set-retries",
		path.Child("containerSet", "retryStrategy"))
	for i, output := range t.Outputs.Parameters.Parameters {
		from := output.ValueFrom
		f.note(t.Resource != nil && from != nil && from.Default != nil, "output-default",
			path.Child("outputs", "parameters").Index(i))
	}
	f.inRetry(t.RetryStrategy, path)
	f.inLocks(t.Synchronization, path)
	f.inArtifacts(t.Inputs.Artifacts, path.Child("inputs"))
	f.inArtifacts(t.Outputs.Artifacts, path.Child("outputs"))
	if t.ArchiveLocation != nil {
		f.inLocation(*t.ArchiveLocation, path.Child("archiveLocation"))
	}
	for i, group := range t.Steps {
		for j := range group {
			f.inStep(&group[j], path.Child("steps").Index(i).Index(j))
		}
	}
	for i := 0; t.DAG != nil && i < len(t.DAG.Tasks); i++ {
		f.inStep(&t.DAG.Tasks[i].Step, path.Child("dag", "tasks").Index(i))
	}
}

func (f *findings) inStep(step *spec.Step, path *field.Path) {
	f.inArtifacts(step.Arguments.Artifacts, path.Child("arguments"))
	if step.Inline != nil {
		f.inTemplate(step.Inline, path.Child("inline"))
	}
}

func (f *findings) inRetry(retry *spec.RetryStrategy, path *field.Path) {
	path = path.Child("retryStrategy")
	if retry != nil {
		f.note(retry.Backoff != nil && retry.Limit == nil, "backoff", path.Child("backoff"))
		f.note(retry.Affinity != nil && retry.Affinity.NodeAntiAffinity != nil, "anti-affinity",
			path.Child("affinity", "nodeAntiAffinity"))
	}
}

func (f *findings) inLocks(locks *spec.Synchronization, path *field.Path) {
	path = path.Child("synchronization")
	if locks == nil {
		return
	}
	for i, mutex := range locks.Mutexes {
		f.note(mutex.Namespace != "" && mutex.Namespace != f.namespace, "foreign-lock", path.Child("mutexes").Index(i))
	}
	for i, semaphore := range locks.Semaphores {
		f.note(semaphore.Namespace != "" && semaphore.Namespace != f.namespace, "foreign-lock",
			path.Child("semaphores").Index(i))
		f.note(semaphore.Database != nil, "stored-limit", path.Child("semaphores").Index(i))
	}
}

func collects(gc *spec.ArtifactGC) bool {
	return gc != nil && gc.Strategy != "" && gc.Strategy != spec.Never
}

func (f *findings) inArtifacts(artifacts []spec.Artifact, path *field.Path) {
	for i, artifact := range artifacts {
		at := path.Child("artifacts").Index(i)
		f.note(collects(artifact.ArtifactGC), "artifact-gc", at.Child("artifactGC"))
		f.inLocation(artifact.Location, at)
	}
}

func (f *findings) inLocation(location spec.Location, path *field.Path) {
	declared := location.Declared()
	bucket := declared.Bucket()
	f.note(bucket.KeyOnly && (bucket.Name != "" || len(declared.Secrets()) > 0), "own-bucket", path.Child(bucket.Store))
	if s3 := location.S3; s3 != nil {
		f.note((s3.RoleARN != "" && s3.AccessKeySecret != nil) || s3.UseSDKCreds || s3.CASecret != nil,
			"s3-credentials", path.Child("s3"))
	}
	f.note(location.Git != nil && location.Git.Branch != "" && !location.Git.SingleBranch, "git-branch",
		path.Child("git", "branch"))
}
