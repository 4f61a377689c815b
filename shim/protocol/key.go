package protocol

import (
	"crypto/sha256"
	"fmt"
)

// Whoever may read a pod can read its token. So the installer makes a key, which stays in the pod's own volume, and
// leaves its fingerprint as its termination message, which only the kubelet can put in the pod's status.
const (
	KeyPath   = Folder + "/key"
	KeyHeader = "Wakeline-Pod-Key"
)

// Fingerprint is what a pod's status says of its key.
func Fingerprint(key string) string { return fmt.Sprintf("key sha256:%x", sha256.Sum256([]byte(key))) }
