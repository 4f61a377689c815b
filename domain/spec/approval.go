package spec

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// The annotations, in a suspend template's metadata, that say who may approve.
const (
	// AnnotationApprovalGroups is names of groups, with commas between them.
	AnnotationApprovalGroups = approvalPrefix + "-groups"
	// These are true or false.
	AnnotationApprovalNotSubmitter = approvalPrefix + "-not-submitter"
	AnnotationApprovalNeedsReason  = approvalPrefix + "-needs-reason"

	approvalPrefix = "wakeline.io/approval"
)

const mostApprovalGroups = 20

// isApprovalKey also catches "approvers" and "approve", which would otherwise guard nothing.
func isApprovalKey(key string) bool {
	return strings.HasPrefix(key, strings.TrimSuffix(approvalPrefix, "al"))
}

func approvalKeys(values map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(key string) bool { return !isApprovalKey(key) })
}

func splitApproval(meta Metadata) (approval, other Metadata) {
	approval.Labels, other.Labels = splitByKey(meta.Labels, isApprovalKey)
	approval.Annotations, other.Annotations = splitByKey(meta.Annotations, isApprovalKey)
	return approval, other
}

// splitByKey leaves a map nil that would be empty.
func splitByKey(all map[string]string, isWanted func(key string) bool) (wanted, others map[string]string) {
	for key, value := range all {
		into := &others
		if isWanted(key) {
			into = &wanted
		}
		if *into == nil {
			*into = map[string]string{}
		}
		(*into)[key] = value
	}
	return wanted, others
}

// ApprovalRules is nil if anybody who may resume the workflow may end the template's wait.
func (t *Template) ApprovalRules() *events.ApprovalRules {
	if t.Suspend == nil {
		return nil
	}
	rules := readApproval(new(Faults), t.Metadata.Annotations, nil)
	if len(rules.Groups) == 0 && !rules.NotSubmitter && !rules.NeedsReason {
		return nil
	}
	return &rules
}

func readApproval(faults *Faults, annotations map[string]string, path *field.Path) (rules events.ApprovalRules) {
	isTrue := func(key string) bool {
		if value := annotations[key]; value != "true" && value != "false" {
			faults.add(path.Key(key), "%q is not one of true, false", expression.Abbreviate(value))
		}
		return annotations[key] != "false"
	}
	for _, key := range approvalKeys(annotations) {
		switch key {
		case AnnotationApprovalGroups:
			rules.Groups = readGroups(faults, annotations[key], path.Key(key))
		case AnnotationApprovalNotSubmitter:
			rules.NotSubmitter = isTrue(key)
		case AnnotationApprovalNeedsReason:
			rules.NeedsReason = isTrue(key)
		default:
			faults.add(path.Key(key), "is not one of %s, %s, %s",
				AnnotationApprovalGroups, AnnotationApprovalNotSubmitter, AnnotationApprovalNeedsReason)
		}
	}
	return rules
}

func readGroups(faults *Faults, text string, path *field.Path) (groups []string) {
	for group := range strings.SplitSeq(text, ",") {
		groups = append(groups, strings.TrimSpace(group))
	}
	switch {
	case expression.HasTags(text):
		faults.add(path, "takes no tag, since a submitter could then choose who approves")
	case slices.Contains(groups, "") || len(groups) > mostApprovalGroups:
		faults.add(path, "must name 1 to %d groups, with commas between them", mostApprovalGroups)
	}
	return groups
}

func checkApproval(faults *Faults, t *Template, path *field.Path) {
	refuseApproval(faults, Metadata{Annotations: t.Annotations}, path)
	if t.Suspend == nil {
		refuseApproval(faults, t.Metadata, path.Child("metadata"))
		return
	}
	refuseApproval(faults, Metadata{Labels: t.Metadata.Labels}, path.Child("metadata"))
	readApproval(faults, t.Metadata.Annotations, path.Child("metadata", "annotations"))
	if t.ApprovalRules() == nil {
		return
	}
	if t.Suspend.Duration != "" {
		faults.add(path.Child("suspend", "duration"), "would let the step pass unapproved; activeDeadlineSeconds fails it after a time")
	}
	if t.Memoize != nil {
		faults.add(path.Child("memoize"), "would let the step pass on another run's approval")
	}
}

// refuseApproval checks metadata that is no suspend template's.
func refuseApproval(faults *Faults, meta Metadata, path *field.Path) {
	const belongs = "does nothing here; it belongs in metadata.annotations of a suspend template"
	for _, key := range approvalKeys(meta.Labels) {
		faults.add(path.Child("labels").Key(key), belongs)
	}
	for _, key := range approvalKeys(meta.Annotations) {
		faults.add(path.Child("annotations").Key(key), belongs)
	}
}

// Approvals gives the templates with approval rules that a run may get to. Behind a name with tags, that is any.
func (p *Program) Approvals() (found []*Routine) {
	visited := map[*Routine]bool{}
	var visit func(routine *Routine, err error)
	visitHooks := func(origin events.Origin, handlers Handlers) {
		for _, name := range handlers.HookNames() {
			visit(p.Resolve(origin, handlers.Hook(name).Target))
		}
	}
	isUnknown := false
	visit = func(routine *Routine, err error) {
		isUnknown = isUnknown || err != nil
		if err != nil || visited[routine] {
			return
		}
		visited[routine] = true
		if routine.ApprovalRules() != nil {
			found = append(found, routine)
		}
		for _, call := range routine.Calls {
			visit(p.Callee(routine, call, call.Target))
			visitHooks(routine.Origin, call.Handlers)
		}
	}
	visit(p.Routine(events.Origin{}, p.Spec.Entrypoint))
	visitHooks(events.Origin{}, p.Spec.Handlers)
	if isUnknown {
		p.eachName(func(origin events.Origin, name string) { visit(p.Routine(origin, name)) })
	}
	return found
}

// eachName visits the templates of the spec, and of the stored ones that have been looked up.
func (p *Program) eachName(visit func(origin events.Origin, name string)) {
	specs := Library{{}: p.Spec}
	maps.Copy(specs, p.Library)
	byName := func(a, b events.Origin) int { return strings.Compare(string(a.Kind)+a.Name, string(b.Kind)+b.Name) }
	for _, origin := range slices.SortedFunc(maps.Keys(specs), byName) {
		for i := 0; specs[origin] != nil && i < len(specs[origin].Templates); i++ {
			visit(origin, specs[origin].Templates[i].Name)
		}
	}
}
