package spec

// indexes find the members of lists by name, so that validation searches no list once for each reference to it.
// A list is known by the address of its first member.
type indexes[T any] map[*T]map[string]*T

func (all *indexes[T]) find(list []T, name string, nameOf func(*T) string) *T {
	if len(list) == 0 {
		return nil
	}
	if *all == nil {
		*all = indexes[T]{}
	}
	index := (*all)[&list[0]]
	if index == nil {
		index = make(map[string]*T, len(list))
		for i := range list {
			index[nameOf(&list[i])] = &list[i]
		}
		(*all)[&list[0]] = index
	}
	return index[name]
}

func (v *validator) findParameter(in Parameters, name string) *Parameter {
	return v.parameters.find(in.Parameters, name, func(p *Parameter) string { return p.Name })
}

func (v *validator) findArtifact(in Parameters, name string) *Artifact {
	return v.artifacts.find(in.Artifacts, name, func(a *Artifact) string { return a.Name })
}

// requiredInputs are those that a call must supply.
func (v *validator) requiredInputs(r *Routine) Parameters {
	required, found := v.required[r]
	if found {
		return required
	}
	for _, input := range r.Inputs.Parameters {
		if input.Value == nil && input.Default == nil && input.ValueFrom == nil {
			required.Parameters = append(required.Parameters, input)
		}
	}
	for _, input := range r.Inputs.Artifacts {
		if !input.Optional && input.Declared().IsZero() {
			required.Artifacts = append(required.Artifacts, input)
		}
	}
	v.required[r] = required
	return required
}
