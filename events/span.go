package events

// Span is the place of a tag in a value, in characters. Only what a span marks is ever read as a tag again.
type Span struct {
	From       int  `json:"from"`
	To         int  `json:"to"`
	Expression bool `json:"expression,omitempty"`
}
