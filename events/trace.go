package events

// Trace is a workflow's place in a distributed trace. IDs are in hexadecimal, as W3C Trace Context writes them.
type Trace struct {
	// ID, Parent and Sampled are the parts of the submitter's traceparent, if there was one, and State is its tracestate.
	ID      string `json:"id,omitempty"`
	Parent  string `json:"parent,omitempty"`
	Sampled bool   `json:"sampled,omitempty"`
	State   string `json:"state,omitempty"`
	// Exported says that the workflow's own spans go to the operator's collector.
	Exported bool `json:"exported,omitempty"`
}
