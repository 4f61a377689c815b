package app

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wakeline/wakeline/events"
)

const (
	// maxNamespaces bounds how many the cluster is asked about for one caller.
	maxNamespaces = 1000
	// namespacesOffered bounds those that a caller who sees all is given to choose from.
	namespacesOffered = 500
)

// Namespaces are where a caller may list workflows. With All, Names are only some that are in use.
type Namespaces struct {
	Names []string
	All   bool
}

// Namespaces tells callers of their own rights. Kubernetes cannot be asked for a list, so it is asked about a service
// account's own namespace and those that are in use.
func (o *Overviews) Namespaces(ctx context.Context, caller *Caller) (Namespaces, error) {
	lists := func(namespace string) (bool, error) {
		err := o.guard.allow(ctx, caller, May("list", events.KindWorkflow).on(namespace, ""))
		if HasCode(err, CodeForbidden) {
			return false, nil
		}
		return err == nil, err
	}
	all, err := lists("")
	if err != nil {
		return Namespaces{}, err
	}
	if all {
		names, err := o.store.NamespacesInUse(ctx, namespacesOffered)
		return Namespaces{Names: withoutEmpty(names), All: true}, err
	}
	names, err := o.candidatesFor(ctx, caller)
	if err != nil {
		return Namespaces{}, err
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
		return Namespaces{}, err
	}
	return Namespaces{Names: withoutEmpty(names)}, nil
}

func withoutEmpty(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func (o *Overviews) candidatesFor(ctx context.Context, caller *Caller) (names []string, err error) {
	if len(caller.Users) > 0 {
		names, err = o.store.NamespacesInUse(ctx, maxNamespaces)
		if err != nil {
			return nil, err
		}
	}
	for _, user := range caller.Users {
		namespace, _ := user.Account()
		names = append(names, namespace)
	}
	for _, grant := range caller.Grants {
		names = append(names, grant.Namespaces...)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Permits reports whether a caller has a right in a namespace, so that a page offers only what will work.
func (o *Overviews) Permits(ctx context.Context, caller *Caller, right Right, namespace string) bool {
	return o.guard.permits(ctx, caller, right, namespace)
}

// Now is the time by the store's clock, which all of an overview's times are on.
func (o *Overviews) Now() time.Time { return o.store.Now() }
