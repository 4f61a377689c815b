package events

// ObjectRefused says why a Kubernetes object, or its latest edit, has not been taken in. It opens a stream of
// KindRefusal, and comes again when the reason changes. The history of a cron or a template whose edit it refuses
// has it too.
type ObjectRefused struct {
	fact `level:"2"`
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// Object is the UID of the Kubernetes object.
	Object string `json:"object"`
	Reason string `json:"reason"`
	// InForce is the UID of the stream whose last valid version still holds, if there is one.
	InForce string `json:"inForce,omitempty"`
}

// RefusalEnded says that a refused object has been mended or deleted. It ends the stream.
type RefusalEnded struct {
	fact `level:"2"`
}
