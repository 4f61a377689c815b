package events

// The kinds of effect that a reader of a history tells from the others.
const (
	EffectCreatePod        = "CreatePod"
	EffectCollectArtifacts = "CollectArtifacts"
)

// EffectFailed says that something owed could not be done and will be tried again. It is recorded
// when the error first appears and when it changes.
type EffectFailed struct {
	fact
	Effect string `json:"effect"`
	Target string `json:"target,omitempty"`
	Error  string `json:"error"`
}

// EffectRecovered says that an effect which had failed has now been done.
type EffectRecovered struct {
	fact
	Effect string `json:"effect"`
	Target string `json:"target,omitempty"`
}

// EffectsDelayed says that what is owed of one kind is held up, because its namespace's calls are slow. It is recorded
// when that begins and when the reason changes.
type EffectsDelayed struct {
	fact   `level:"2"`
	Effect string `json:"effect"`
	Reason string `json:"reason"`
}

// EffectsResumed ends EffectsDelayed.
type EffectsResumed struct {
	fact   `level:"2"`
	Effect string `json:"effect"`
}

// ConfigMapQuestion is one read of a parameter's ConfigMap. Each step reads anew.
type ConfigMapQuestion struct {
	// Node and Step say who waits. Both are empty for the workflow's own parameters.
	Node string `json:"node,omitempty"`
	Step string `json:"step,omitempty"`
	Name string `json:"name"`
	Key  string `json:"key"`
}

// ConfigMapRequested holds a step back until ConfigMapRead.
type ConfigMapRequested struct {
	fact
	ConfigMapQuestion
}

// ConfigMapRead answers ConfigMapRequested with a value or a problem.
type ConfigMapRead struct {
	fact
	ConfigMapQuestion
	Value   string `json:"value,omitempty"`
	Problem string `json:"problem,omitempty"`
	// Missing says that the problem is the absence of the ConfigMap or the key, which a default mends.
	Missing bool `json:"missing,omitempty"`
}

// TemplateRequested holds a step back until TemplateRead: its templateRef was not known at submission.
type TemplateRequested struct {
	fact
	Node   string `json:"node"`
	Origin Origin `json:"origin"`
}

// TemplateRead answers TemplateRequested. Pinned is nil if there is no such template.
type TemplateRead struct {
	fact
	Origin Origin          `json:"origin"`
	Pinned *PinnedTemplate `json:"pinned,omitempty"`
}

// EntrypointRead records what an image runs when a container names no command, or why that cannot be read.
type EntrypointRead struct {
	fact
	Image      string   `json:"image"`
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	// User is the image's own, and is nil if that is not known.
	User    *string `json:"user,omitempty" level:"2"`
	Problem string  `json:"problem,omitempty" level:"2"`
}
