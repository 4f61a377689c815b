package pod

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Entrypoint is what an image runs by default.
type Entrypoint struct {
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	// User is the image's own, as its configuration has it: empty for root. It is nil if that is not known.
	User *string `json:"-"`
	// Problem says why the image could not be read.
	Problem string `json:"-"`
}

func (e Entrypoint) isRoot() bool {
	if e.User == nil {
		return false
	}
	user, _, _ := strings.Cut(*e.User, ":")
	return user == "" || user == "0" || user == "root"
}

// ImageQuery is an image, with what its pod would pull it by.
type ImageQuery struct {
	Image, Namespace, ServiceAccount string
	PullSecrets                      []string
	// Architecture is empty unless the pod selects one.
	Architecture string
}

// EntrypointNeededError asks the caller of Build to look an image up.
type EntrypointNeededError struct {
	Query ImageQuery
	// Optional says that an Entrypoint with a Problem will do for an answer.
	Optional bool
}

func (e *EntrypointNeededError) Error() string {
	return fmt.Sprintf("the entrypoint of %s is not known", e.Query.Image)
}

// imageOf gives what is known of a container's image, or asks for it. Only an optional answer may have a Problem.
func (a *assembly) imageOf(container *corev1.Container, optional bool) (Entrypoint, error) {
	if optional && container.ImagePullPolicy == corev1.PullNever {
		return Entrypoint{Problem: "its imagePullPolicy is Never, so the node's image need not be the registry's"}, nil
	}
	known, found := a.Entrypoints[container.Image]
	if found && (optional || known.Problem == "") {
		return known, nil
	}
	query := ImageQuery{
		Image: container.Image, Namespace: a.Owner.Namespace,
		ServiceAccount: cmp.Or(a.spec.ServiceAccountName, "default"),
		Architecture:   a.spec.NodeSelector[corev1.LabelArchStable],
	}
	for _, secret := range a.spec.ImagePullSecrets {
		query.PullSecrets = append(query.PullSecrets, secret.Name)
	}
	return Entrypoint{}, &EntrypointNeededError{Query: query, Optional: optional}
}
