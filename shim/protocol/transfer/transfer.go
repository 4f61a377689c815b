// Package transfer is what Wakeline says to wakeline-artifacts. It is apart from protocol so that the
// small shim links none of it.
package transfer

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/wakeline/wakeline/events"
)

// Paths, variables and limits inside a pod.
const (
	// ImagePath is the program in the shim's image.
	ImagePath = "/wakeline-artifacts"
	// StoreFolder is where the folder store is mounted.
	StoreFolder = "/.wakeline-store"
	// MessagePath is the kubelet's default, and gets the reason why a load or a deletion failed.
	MessagePath = "/dev/termination-log"

	PlanVariable = "WAKELINE_ARTIFACTS"
	SecretPrefix = "WAKELINE_SECRET_"

	// DeleteTimeout ends a deletion before its pod's deadline does, so that it can say what was wrong.
	DeleteTimeout = 10 * time.Minute
)

// Plan is what one container loads, saves or deletes.
type Plan struct {
	// Owner is the workflow's UID.
	Owner string `json:"owner"`
	// Artifacts have the paths that this container sees.
	Artifacts []events.Artifact `json:"artifacts"`
}

// SecretVariable is where the kubelet puts a credential.
func SecretVariable(key events.SecretKey) string {
	sum := sha256.Sum256([]byte(key.Name + "/" + key.Key))
	return fmt.Sprintf("%s%X", SecretPrefix, sum[:10])
}
