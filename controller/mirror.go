package controller

import (
	"github.com/wakeline/wakeline/events"
)

// Mirror ties a stream to the Kubernetes object of its name.
type Mirror struct {
	Stream events.Stream
	// Object is the object's UID, and empty while that is being made. Definition is the UID of its CRD.
	Object, Definition string
	Agreed             Agreed
	// Revision is 0 until the mirror has been saved.
	Revision int
}

// Agreed is what an object said when it and its stream last said the same. Whichever differs from it has been edited.
type Agreed struct {
	// Content is a hash of all that a user may write, but for the fields below.
	Content  string `json:"content,omitempty"`
	Suspend  bool   `json:"suspend,omitempty"`
	Shutdown string `json:"shutdown,omitempty"`
	// Deadline is a workflow's activeDeadlineSeconds in decimal, and Parameters a hash of its arguments' parameters. The
	// first release had both in Content.
	Deadline   string `json:"deadline,omitempty"`
	Parameters string `json:"parameters,omitempty"`
	// Refused is set once a workflow of this content has been turned down.
	Refused bool `json:"refused,omitempty"`
}
