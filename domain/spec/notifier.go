package spec

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/notification"
	"github.com/wakeline/wakeline/events"
)

// OwnAPIVersion is the group and version of the kinds that Argo does not have.
const OwnAPIVersion = "wakeline.io/v1alpha1"

// APIVersionOf is the group and version of a kind's manifests.
func APIVersionOf(kind events.Kind) string {
	if kind == events.KindNotifier {
		return OwnAPIVersion
	}
	return APIVersion
}

// Notifier tells a target of what happens in its namespace.
type Notifier struct {
	Header
	Spec   NotifierSpec `json:"spec"`
	Status ServerOwned  `json:"status,omitzero"`
}

// NotifierSpec says what is told, and to whom.
type NotifierSpec struct {
	Occasions []notification.Occasion `json:"occasions"`
	// Selector and When narrow the occasions, by labels and by an expression.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	When     string                `json:"when,omitempty"`
	// AllNamespaces is for the operator.
	AllNamespaces bool `json:"allNamespaces,omitempty"`
	// LogTail is how many of the last lines of a failed step's log a message has.
	LogTail int `json:"logTail,omitempty"`
	notification.Target
}

// MaxLogTail bounds NotifierSpec.LogTail.
const MaxLogTail = 200

// NotifierVariables are what a notifier's expression can read.
var NotifierVariables = []string{
	"occasion", "kind", "namespace", "name", "labels", "phase", "cron", "template", "cause", "message", "step",
}

// ValidateNotifier gives every fault of a Notifier. Its Secrets are looked up when it sends.
func ValidateNotifier(manifest *Notifier) Faults {
	faults, path := validateHeader(manifest.Header, events.KindNotifier), field.NewPath("spec")
	declared := manifest.Spec
	faults.addOccasions(path.Child("occasions"), declared.Occasions)
	options := metavalidation.LabelSelectorValidationOptions{}
	faults.addAll(metavalidation.ValidateLabelSelector(declared.Selector, options, path.Child("selector")))
	if declared.When != "" {
		faults.addNotifierExpression(path.Child("when"), declared.When)
	}
	if declared.LogTail < 0 || declared.LogTail > MaxLogTail {
		faults.add(path.Child("logTail"), "must be a number of lines from 0 to %d", MaxLogTail)
	}
	for _, fault := range declared.Validate(path) {
		faults.add(fault.Path, "%s", fault.Message)
	}
	return faults.capped()
}

func (f *Faults) addOccasions(path *field.Path, listed []notification.Occasion) {
	var known []string
	for _, occasion := range notification.Occasions {
		known = append(known, string(occasion))
	}
	if len(listed) == 0 {
		f.add(path, "is required, with any of %s", strings.Join(known, ", "))
	}
	for i, occasion := range listed {
		if !slices.Contains(notification.Occasions, occasion) {
			f.add(path.Index(i), "%q is not one of %s", expression.Abbreviate(string(occasion)), strings.Join(known, ", "))
		}
	}
}

func (f *Faults) addNotifierExpression(path *field.Path, source string) {
	f.addError(path, expression.Check(source))
	for _, name := range expression.VariablesOf(source) {
		root, _, _ := strings.Cut(name, ".")
		if !slices.Contains(NotifierVariables, root) && root != "now" {
			f.add(path, "an occasion has no %q, only %s; this is an expression, so text needs quotes of its own",
				expression.Abbreviate(root), strings.Join(NotifierVariables, ", "))
		}
	}
}
