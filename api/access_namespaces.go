package api

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/wakeline/wakeline/access"
)

// maxNamespaces bounds how many the cluster is asked about for one caller.
const maxNamespaces = 1000

// Namespaces lists those that have had any object.
type Namespaces interface {
	NamespacesInUse(ctx context.Context, limit int) ([]string, error)
}

// namespacesOf says where the caller may list workflows, and counts as a call of permit. Kubernetes cannot be asked
// for a list, so it is asked about a service account's own namespace and those that are in use.
func (s *Server) namespacesOf(r *http.Request) (names []string, all bool, err error) {
	v := visitOf(r)
	lists := func(namespace string) (bool, error) {
		err := s.require(r, access.Action{Verb: "list", Resource: "workflows", Namespace: namespace})
		if errors.Is(err, errUndecided) {
			return false, err
		}
		return err == nil, nil
	}
	if all, err = lists(""); err != nil {
		return nil, false, err
	} else if all {
		v.granted.Store(true)
		return nil, true, nil
	}
	if names, err = s.candidatesFor(r.Context(), v.Identity); err != nil {
		return nil, false, err
	}
	var asking errgroup.Group
	asking.SetLimit(16)
	for i, name := range names {
		asking.Go(func() error {
			allowed, err := lists(name)
			if !allowed {
				names[i] = ""
			}
			return err
		})
	}
	if err := asking.Wait(); err != nil {
		return nil, false, err
	}
	v.granted.Store(true)
	return slices.DeleteFunc(names, func(name string) bool { return name == "" }), false, nil
}

func (s *Server) candidatesFor(ctx context.Context, identity *access.Identity) (names []string, err error) {
	if len(identity.Users) > 0 {
		if names, err = s.Namespaces.NamespacesInUse(ctx, maxNamespaces); err != nil {
			return nil, err
		}
	}
	for _, user := range identity.Users {
		namespace, _ := user.Account()
		names = append(names, namespace)
	}
	for _, grant := range identity.Grants {
		names = append(names, grant.Namespaces...)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
