package bridge

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const (
	// annotationStream is the UID of the stream that an object stands for.
	annotationStream = "wakeline.io/uid"
	// annotationError repeats the condition of an invalid template or binding, whose status Argo's definitions drop.
	annotationError = "wakeline.io/error"
	// annotationWarning does the same for its warnings.
	annotationWarning = "wakeline.io/warning"
	// annotationEnded says which end a finished workflow's object shows. Argo's clients keep it when they write a
	// status back, and drop any field of the status that they do not know.
	annotationEnded = "wakeline.io/ended-at"
)

// isIncidentalLabel and isIncidentalAnnotation report those that an object and its stream need not agree on.
func isIncidentalLabel(key, _ string) bool {
	derived := []string{pod.LabelInstanceID, spec.LabelPhase, spec.LabelCompleted, projections.LabelArchivingStatus}
	return slices.Contains(derived, key) || strings.HasPrefix(key, spec.LabelCreator)
}

func isIncidentalAnnotation(key, _ string) bool {
	own := []string{annotationStream, annotationError, annotationWarning, annotationEnded}
	return slices.Contains(own, key) || key == corev1.LastAppliedConfigAnnotation
}

func without(pairs map[string]string, unwanted func(key, value string) bool) map[string]string {
	kept := spec.Union(pairs)
	maps.DeleteFunc(kept, unwanted)
	return kept
}

// manifest is what a user has written of an object.
type manifest struct {
	// value is spec.Manifest's.
	value any
	// runs is nil for a binding or a notifier.
	runs   *spec.WorkflowSpec
	faults spec.Faults
	says   app.Agreed
	// shows is the Content that its listing would say, which has no credential of a notifier's.
	shows string
}

func (m manifest) of(kind events.Kind) spec.Manifest {
	typed := spec.ManifestOf(kind, m.value)
	typed.DecodeFaults = m.faults
	return typed
}

// read gives the same says for a spec however it is spelt, as after Argo's CLI has written it back.
func read(kind events.Kind, o *object) (m manifest) {
	meta := o.Metadata
	header := spec.Header{APIVersion: spec.APIVersionOf(kind), Kind: string(kind), Metadata: metav1.ObjectMeta{
		Namespace: meta.Namespace, Name: meta.Name, GenerateName: meta.GenerateName,
		Labels: without(meta.Labels, isIncidentalLabel), Annotations: without(meta.Annotations, isIncidentalAnnotation),
	}}
	decode := func(into any) { m.value, m.faults = into, decodeSpec(o, into) }
	content := []any{header.Metadata.Labels, header.Metadata.Annotations}
	switch kind {
	case events.KindWorkflow:
		v := &spec.Workflow{}
		decode(v)
		rest := v.Spec
		m.says.Suspend, m.says.Shutdown = rest.Suspend != nil && *rest.Suspend, rest.Shutdown
		m.says.Deadline, m.says.Parameters = deadlineText(rest.ActiveDeadlineSeconds), hashOfParameters(rest.Arguments.Parameters)
		if slices.ContainsFunc(m.faults.Refusals(), func(f spec.Fault) bool { return f.Path == "spec.activeDeadlineSeconds" }) {
			m.says.Deadline = unreadableDeadline
		}
		rest.Suspend, rest.Shutdown, rest.ActiveDeadlineSeconds, rest.Arguments.Parameters = nil, "", nil, nil
		v.Header, m.runs, content = header, &v.Spec, []any{rest} // Its labels and annotations are the user's to change.
	case events.KindCron:
		v := &spec.CronWorkflow{}
		decode(v)
		rest := v.Spec
		m.says.Suspend, rest.Suspend = rest.Suspend, false
		v.Header, m.runs, content = header, &v.Spec.WorkflowSpec, append(content, rest)
	case events.KindBinding:
		v := &spec.WorkflowEventBinding{}
		decode(v)
		v.Header, content = header, append(content, v.Spec)
	case events.KindNotifier:
		v := &spec.Notifier{}
		decode(v)
		shown := v.Spec
		shown.Target = shown.Redacted()
		m.shows = hashOf(append(slices.Clip(content), shown, m.faults.Refusals()))
		v.Header, content = header, append(content, v.Spec)
	default:
		v := &spec.WorkflowTemplate{}
		decode(v)
		v.Header, m.runs, content = header, &v.Spec, append(content, v.Spec)
	}
	m.says.Content = hashOf(append(content, m.faults.Refusals()))
	m.shows = cmp.Or(m.shows, m.says.Content)
	return m
}

func hashOf(value any) string {
	sum := sha256.Sum256([]byte(canonical(value)))
	return hex.EncodeToString(sum[:16])
}

// hashOfParameters goes by their names, since `argo retry` changes their order.
func hashOfParameters(parameters []spec.Parameter) string {
	return hashOf(slices.SortedStableFunc(slices.Values(parameters), func(a, b spec.Parameter) int {
		return strings.Compare(a.Name, b.Name)
	}))
}

// unreadableDeadline stands for an activeDeadlineSeconds that is no whole number.
const unreadableDeadline = "unreadable"

func deadlineText(seconds *int64) string {
	if seconds == nil {
		return ""
	}
	return strconv.FormatInt(*seconds, 10)
}

func decodeSpec(o *object, into any) spec.Faults {
	document, err := spec.ReadJSON(encode(object{Spec: o.Spec}))
	if err != nil {
		return spec.Faults{{Message: err.Error()}}
	}
	return document.DecodeManifest(into)
}

// encode is for values that were decoded from JSON, and for this package's own.
func encode(value any) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}

// canonical is a value's JSON with its keys in order, as Kubernetes keeps them. It is empty for null and for {}.
func canonical(value any) string {
	var generic any
	decoder := json.NewDecoder(bytes.NewReader(encode(value)))
	decoder.UseNumber()
	_ = decoder.Decode(&generic) // What is not there is null.
	if text := string(encode(generic)); text != "null" && text != "{}" {
		return text
	}
	return ""
}
