package workflow

import (
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/fields"

	"github.com/wakeline/wakeline/domain/expression"
)

// Selector picks nodes. The zero value is no selector.
type Selector struct{ terms fields.Selector }

var selectable = regexp.MustCompile(
	`^(id|name|displayName|templateName|phase|templateRef\.(name|template)|inputs\.parameters\.[-\w]+\.value)$`,
)

// ParseSelector reads Argo's nodeFieldSelector. An error is a *Refusal.
func ParseSelector(text string) (Selector, error) {
	terms, err := fields.ParseSelector(text)
	if err != nil {
		return Selector{}, refuse("nodeFieldSelector: %s", expression.Abbreviate(err.Error()))
	}
	for _, term := range terms.Requirements() {
		if !selectable.MatchString(term.Field) {
			return Selector{}, refuse("nodeFieldSelector: %q is not one of id, name, displayName, templateName, phase, "+
				"templateRef.name, templateRef.template and inputs.parameters.NAME.value",
				expression.Abbreviate(term.Field))
		}
	}
	if terms.Empty() {
		return Selector{}, nil
	}
	return Selector{terms}, nil
}

// IsZero reports whether no selector was given.
func (s Selector) IsZero() bool { return s.terms == nil }

func (s Selector) among(nodes []*Node) []*Node {
	if s.IsZero() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool {
		facts := fields.Set{
			"id": n.ID, "name": n.Name, "displayName": n.ShortName(), "templateName": n.Template,
			"phase": string(n.Phase),
		}
		if ref := n.TemplateRef(); ref != nil {
			facts["templateRef.name"], facts["templateRef.template"] = ref.Name, ref.Template
		}
		for _, input := range n.Inputs {
			facts["inputs.parameters."+input.Name+".value"] = input.Value
		}
		return !s.terms.Matches(facts)
	})
}

// MarshalText gives what ParseSelector reads.
func (s Selector) MarshalText() ([]byte, error) {
	if s.IsZero() {
		return nil, nil
	}
	return []byte(s.terms.String()), nil
}

// UnmarshalText is ParseSelector.
func (s *Selector) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSelector(string(text))
	return err
}
