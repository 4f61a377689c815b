package access

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Action is a verb on a resource, as RBAC names them. An empty namespace stands for all, and an empty name for any.
type Action struct{ Verb, Resource, Namespace, Name string }

// ClusterTemplates is the one resource that is of no namespace.
const ClusterTemplates = "clusterworkflowtemplates"

// Role is a set of rights for identities that the cluster does not know.
type Role string

// Each role has the rights of the one before.
const (
	// RoleViewer reads everything, logs and artifacts too.
	RoleViewer Role = "viewer"
	// RoleSubmitter starts, operates and deletes workflows, and suspends and resumes crons.
	RoleSubmitter Role = "submitter"
	// RoleAdmin also writes templates, crons, bindings and notifiers.
	RoleAdmin Role = "admin"
)

// Everywhere stands for all namespaces in a grant.
const Everywhere = "*"

// Grant is a role in some namespaces.
type Grant struct {
	Role       Role     `json:"role"`
	Namespaces []string `json:"namespaces"`
}

func (g Grant) allows(a Action) bool {
	reads := slices.Contains([]string{"get", "list", "watch"}, a.Verb)
	switch {
	case reads && a.Resource == ClusterTemplates:
		return true // They are every namespace's to use.
	case !slices.Contains(g.Namespaces, Everywhere) && !slices.Contains(g.Namespaces, a.Namespace):
		return false
	case g.Role == RoleSubmitter && a.Resource == "workflows":
		return reads || slices.Contains([]string{"create", "update", "patch", "delete"}, a.Verb)
	case g.Role == RoleSubmitter && a.Resource == "cronworkflows":
		return reads || a.Verb == "patch"
	}
	return reads || g.Role == RoleAdmin
}

func (g Grant) check() error {
	if !slices.Contains([]Role{RoleViewer, RoleSubmitter, RoleAdmin}, g.Role) {
		return errors.New("role: must be one of viewer, submitter, admin")
	}
	if len(g.Namespaces) == 0 {
		return errors.New(`namespaces: is required; ["*"] is all`)
	}
	for i, namespace := range g.Namespaces {
		if namespace != Everywhere && !isNamespace(namespace) {
			return fmt.Errorf("namespaces[%d]: is not the name of a namespace", i)
		}
	}
	return nil
}

func isNamespace(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }
