package notification

import "time"

// Outcome is what came of one attempt to send a message. The zero value is a delivery.
type Outcome struct {
	// Error says why the message was not delivered. It holds no credential, and little of the receiver's answer.
	Error string
	// Status is the receiver's HTTP status or SMTP code, if it gave one.
	Status int
	// Permanent is set if the same message to the same target will fail again.
	Permanent bool
	// RetryAfter is how long the receiver has asked to be left alone.
	RetryAfter time.Duration
	// Warning is what went wrong in a delivery that is not to be repeated, such as one recipient of several refused.
	Warning string
}

// Delivered reports whether the receiver has taken the message.
func (o Outcome) Delivered() bool { return o.Error == "" }
