package spec

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/wakeline/wakeline/domain/expression"
)

// ApplyPatch substitutes a podSpecPatch as text, parses it, and merges it onto a pod's spec. An error
// names the field, the tags in it and what they gave.
func ApplyPatch(base corev1.PodSpec, patch string, scope *expression.Scope) (corev1.PodSpec, error) {
	patched, _, err := applyPatch(base, patch, scope)
	return patched, err
}

// applyPatch also warns of the fields that a pod does not have, which are left out as under Argo.
func applyPatch(base corev1.PodSpec, patch string, scope *expression.Scope) (corev1.PodSpec, warnings, error) {
	if strings.TrimSpace(patch) == "" {
		return base, nil, nil
	}
	text, err := scope.Render(patch, expression.Strict)
	if err != nil {
		return base, nil, fmt.Errorf("%s%w", fieldOfFailingTag(patch, scope), err)
	}
	asJSON, err := patchToJSON(text)
	if err != nil {
		return base, nil, fmt.Errorf("once substituted it is not YAML or JSON: %w%s", err, TagValues(patch, scope, text))
	}
	merged, err := strategicpatch.StrategicMergePatch([]byte(compactJSON(base)), asJSON, corev1.PodSpec{})
	if err != nil {
		return base, nil, fmt.Errorf("it does not fit a pod's spec: %w", err)
	}
	document, err := ReadJSON(merged)
	if err != nil {
		return base, nil, err
	}
	var patched corev1.PodSpec
	faults := document.decodeWith(decoder{anyCase: true, dropsUnknown: true}, &patched)
	idle := warnings(faults.Warnings())
	if refusals := faults.Refusals(); len(refusals) > 0 {
		return base, idle, fmt.Errorf("%s%s", refusals[0], TagValues(patch, scope, refusals[0].value))
	}
	return patched, idle, nil
}

// patchToJSON reads a patch as a manifest is read, so that `name: N` is not false, nor `value: 1.10` 1.1.
func patchToJSON(text string) ([]byte, error) {
	documents, err := ReadDocuments([]byte(text))
	if err != nil || len(documents) == 0 {
		return []byte("{}"), err
	} else if len(documents) > 1 {
		return nil, errors.New("it has several documents")
	}
	reader := decoder{budget: MaxManifestBytes, fractionsAsText: true}
	patch := reader.plain(documents[0].root, nil)
	return []byte(compactJSON(patch)), reader.faults.Err()
}

// TagValues says what each tag gave that may have gone into the offending text.
func TagValues(patch string, scope *expression.Scope, offending string) string {
	var said strings.Builder
	for _, tag := range expression.Tags(patch) {
		value, err := scope.Render(tag.String(), expression.Strict)
		if err == nil && offending != "" && strings.Contains(offending, value) &&
			!strings.Contains(said.String(), tag.String()) {
			fmt.Fprintf(&said, "; %s gave %q", tag, expression.Abbreviate(value))
		}
	}
	return said.String()
}

var lastKey = regexp.MustCompile(`([\w./-]+)["']?\s*:[^:]*$`)

// fieldOfFailingTag goes by the text, since a patch need not parse before it is substituted.
func fieldOfFailingTag(patch string, scope *expression.Scope) string {
	for _, tag := range expression.Tags(patch) {
		if _, err := scope.Render(tag.String(), expression.Strict); err != nil && !tag.Partial {
			before, _, _ := strings.Cut(patch, tag.Text)
			if key := lastKey.FindStringSubmatch(before); key != nil {
				return key[1] + ": "
			}
		}
	}
	return ""
}
