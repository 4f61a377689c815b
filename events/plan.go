package events

// Plan is the shape of a template as a node runs it, with its names substituted.
type Plan struct {
	// Steps are the steps or the tasks, as declared.
	Steps []PlannedStep `json:"steps,omitempty"`
	// Targets are the places in Steps of the tasks that decide a DAG, unless its node names others.
	Targets []int `json:"targets,omitempty"`
	// Members are the containers of a set, in the order of their nodes.
	Members []Member `json:"members,omitempty"`
	// Images are by container. A podSpecPatch is not laid over them.
	Images map[string]string `json:"images,omitempty"`
}

// IsZero reports whether the plan says nothing.
func (p Plan) IsZero() bool { return len(p.Steps)+len(p.Members)+len(p.Images) == 0 }

// PlannedStep is a step or a task, whether or not it ever starts.
type PlannedStep struct {
	Name string `json:"name"`
	// Group is a step's. Needs are the places in the plan of the tasks that a task waits for.
	Group int   `json:"group,omitempty"`
	Needs []int `json:"needs,omitempty"`
	// Tolerates are the phases, of Failed and Error, after which continueOn lets the others go on.
	Tolerates []Phase `json:"tolerates,omitempty"`
	// Template and TemplateRef are as written. The step's node says what they came to.
	Template    string       `json:"template,omitempty"`
	TemplateRef *TemplateRef `json:"templateRef,omitempty"`
}

// Member is a container of a set. Needs are the places of the members that it waits for.
type Member struct {
	Name  string `json:"name"`
	Needs []int  `json:"needs,omitempty"`
}

// TemplateRef names a template in a stored one.
type TemplateRef struct {
	Name         string `json:"name"`
	Template     string `json:"template"`
	ClusterScope bool   `json:"clusterScope,omitempty"`
}

// Origin is the stored template that the reference names.
func (r TemplateRef) Origin() Origin {
	if r.ClusterScope {
		return Origin{Kind: KindClusterTemplate, Name: r.Name}
	}
	return Origin{Kind: KindTemplate, Name: r.Name}
}
