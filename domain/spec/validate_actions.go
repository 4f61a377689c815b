package spec

import (
	"regexp"
	"strings"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

func (v *validator) checkResource(r *Routine, path *field.Path) {
	resource := r.Resource
	v.faults.addRequired(path.Child("action"), resource.Action)
	v.faults.addTaggedChoice(path.Child("action"), resource.Action, "get", "create", "apply", "delete", "replace", "patch")
	v.failures().addTaggedChoice(path.Child("mergeStrategy"), resource.MergeStrategy, "strategic", "merge", "json")
	switch from := resource.ManifestFrom; {
	case from != nil && resource.Manifest != "":
		v.faults.add(path, "cannot have both manifest and manifestFrom")
	case from != nil && (from.Artifact == nil || r.Inputs.FindArtifact(from.Artifact.Name) == nil):
		v.faults.add(path.Child("manifestFrom", "artifact", "name"), "must name one of the template's input artifacts")
	case from == nil && resource.Manifest == "" && len(resource.Flags) == 0:
		v.faults.add(path, "needs manifest, manifestFrom, or flags that name the object")
	case !expression.HasTags(resource.Manifest):
		if _, err := ReadDocuments([]byte(resource.Manifest)); err != nil {
			v.faults.add(path.Child("manifest"), "is not YAML or JSON: %v", err)
		}
	}
	v.failures().addObjectCondition(path.Child("successCondition"), resource.SuccessCondition)
	v.failures().addObjectCondition(path.Child("failureCondition"), resource.FailureCondition)
}

// addObjectCondition reports a condition on a resource that is not in the syntax of label selectors.
func (f *Faults) addObjectCondition(path *field.Path, condition string) {
	if _, err := labels.Parse(condition); err != nil && !expression.HasTags(condition) {
		f.add(path, "is not a condition such as status.phase == Succeeded: %s", expression.Abbreviate(err.Error()))
	}
}

func checkHTTP(failures *Faults, request *HTTP, path *field.Path) {
	failures.addURL(path.Child("url"), request.URL)
	if method := request.Method; method != "" && !expression.HasTags(method) && !httpguts.ValidHeaderFieldName(method) {
		failures.add(path.Child("method"), "%q is not a method such as GET or POST", expression.Abbreviate(method))
	}
	atLeast(failures, path.Child("timeoutSeconds"), request.TimeoutSeconds, 1)
	failures.addExpression(path.Child("successCondition"), request.SuccessCondition)
	for i, header := range request.Headers {
		path := path.Child("headers").Index(i)
		if !expression.HasTags(header.Name) && !httpguts.ValidHeaderFieldName(header.Name) {
			failures.add(path.Child("name"), "%q is not the name of a header", expression.Abbreviate(header.Name))
		}
		if from := header.ValueFrom; from != nil {
			failures.addSecrets(path.Child("valueFrom", "secretKeyRef"), from.SecretKeyRef)
		}
	}
}

// webAddress has two groups: what comes before the path, and what comes after it.
var webAddress = regexp.MustCompile(`^((?i:https?)://[^/?#\s]+)(?:/[^?#]*)?([?#].*)?$`)

// addURL does not repeat the address, which may hold a password.
func (f *Faults) addURL(path *field.Path, address string) {
	f.addRequired(path, address)
	if address != "" && !expression.HasTags(address) && !webAddress.MatchString(address) {
		f.add(path, "is not an http or https address")
	}
}

func checkData(failures *Faults, data *Data, path *field.Path) {
	switch source, path := data.Source.ArtifactPaths, path.Child("source", "artifactPaths"); {
	case source == nil:
		failures.add(path, "is required")
	case !source.Declared().InBucket():
		failures.add(path, "needs one of %s, since only a bucket can be listed", strings.Join(buckets, ", "))
	default:
		failures.addLocation(source.Location, path)
	}
	for i, step := range data.Transformation {
		path := path.Child("transformation").Index(i).Child("expression")
		failures.addRequired(path, step.Expression)
		failures.addExpression(path, step.Expression)
	}
}
