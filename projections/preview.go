package projections

import (
	"cmp"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// These bound a preview, which a recursion would make endless.
const deepestPreviewed, mostPreviewed = 4, 2_000

// PreviewOf gives the parts that a run of a valid program would have, from its entrypoint or else its first template. It
// is nil if there is neither.
func PreviewOf(program *spec.Program) *Part {
	if len(program.Spec.Templates) == 0 {
		return nil
	}
	name := cmp.Or(program.Spec.Entrypoint, program.Spec.Templates[0].Name)
	top, entry := &Part{}, &Part{Key: name, Label: name, Template: name}
	top.adopt(entry)
	if routine, err := program.Routine(events.Origin{}, name); err == nil {
		(&previewer{program: program}).fill(entry, routine, 0)
	}
	if len(entry.Parts) > 0 {
		return entry
	}
	return top
}

type previewer struct {
	program *spec.Program
	parts   int
}

func (p *previewer) fill(owner *Part, routine *spec.Routine, depth int) {
	p.parts += len(routine.Calls)
	var earlier, group []*Part
	for i, call := range routine.Calls {
		if i > 0 && call.Group != routine.Calls[i-1].Group {
			earlier, group = group, nil
		}
		part := &Part{Key: owner.Key + "." + call.Name, Label: call.Name, Template: call.Template, Needs: earlier}
		if call.TemplateRef != nil {
			part.Template = call.TemplateRef.Name + "/" + call.TemplateRef.Template
		}
		if call.Loops() {
			part.Template = "loop of " + cmp.Or(part.Template, "its own")
		}
		group = append(group, part)
		owner.adopt(part)
	}
	for i, call := range routine.Calls {
		for _, need := range call.Needs {
			owner.Parts[i].Needs = append(owner.Parts[i].Needs, owner.Parts[need.Index])
		}
		callee, err := p.program.Callee(routine, call, call.Target)
		if err == nil && callee != routine && depth < deepestPreviewed && p.parts+len(callee.Calls) <= mostPreviewed {
			p.fill(owner.Parts[i], callee, depth+1)
		}
	}
}
