package lock

import "github.com/wakeline/wakeline/events"

// Answer is what its locks say to a claim: that it holds them, that it never will, or why it has to wait.
type Answer struct {
	Claim         events.Claim
	Granted       bool
	Refusal, Wait string
}
