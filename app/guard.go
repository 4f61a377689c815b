package app

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Caller is who makes one request.
type Caller struct {
	access.Identity
	// Warn, if set, hears the warnings of the request's manifest.
	Warn func(spec.Faults)
	// Trace is the span that the request was made in, if it names one.
	Trace events.Trace
	// used has each access.Action that has been allowed.
	used sync.Map
}

// Right is a verb on a resource of Argo's group, as Kubernetes' RBAC names them.
type Right struct{ Verb, Resource string }

// ReadLogs is of the core group, as under Argo. It counts only beside the right to get workflows.
var ReadLogs = Right{Verb: "get", Resource: "pods/log"}

// May is the right to use a verb on a kind.
func May(verb string, kind events.Kind) Right {
	if kind == events.KindLock || kind == events.KindCacheEntry || kind == events.KindRefusal {
		kind = events.KindWorkflow // Argo has no resource for these.
	}
	return Right{Verb: verb, Resource: strings.ToLower(string(kind)) + "s"}
}

// Ref names an object. An empty namespace stands for all. The UID, if set, picks one out of those that have had the name.
type Ref struct{ Namespace, Name, UID string }

func (r Ref) stream(kind events.Kind) events.Stream {
	return events.Stream{UID: r.UID, Kind: kind, Namespace: r.Namespace, Name: r.Name}
}

// IsText reports whether the store could hold the text.
func IsText(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

// Check lets no text reach the store that could not be a name.
func (r Ref) Check() error {
	if r.Namespace != "" && len(validation.IsDNS1123Label(r.Namespace)) > 0 {
		return Invalid("%q is not the name of a namespace", expression.Abbreviate(r.Namespace))
	}
	if !IsText(r.Name) || !IsText(r.UID) {
		return Invalid("the name holds NUL, or bytes that are not UTF-8")
	}
	return nil
}

// ErrUnauthenticated is what a caller without a credential is told.
var ErrUnauthenticated = Errorf(CodeUnauthenticated,
	"a valid token is required: send the header Authorization: Bearer TOKEN")

var (
	errUndecided = Errorf(CodeUnavailable,
		"the caller's identity or rights could not be checked; the service's log says why")
	errHidden = notFound("not found, or not in a namespace that the caller may see")
)

// guard checks callers' rights. What nothing grants is denied.
type guard struct {
	gate *access.Gate
	log  zerolog.Logger
}

// require needs the right to every object in the reference's namespace.
func (g guard) require(ctx context.Context, caller *Caller, right Right, in Ref) error {
	if err := in.Check(); err != nil {
		return err
	}
	if err := g.allow(ctx, caller, right.on(in.Namespace, "")); err != nil || right != ReadLogs {
		return err
	}
	return g.allow(ctx, caller, May("get", events.KindWorkflow).on(in.Namespace, ""))
}

// requireAmong is require in each of some namespaces, or without any in the reference's.
func (g guard) requireAmong(ctx context.Context, caller *Caller, right Right, in Ref, among []string) error {
	for _, namespace := range namespacesOf(in.Namespace, among) {
		in.Namespace = namespace
		if err := g.require(ctx, caller, right, in); err != nil {
			return err
		}
	}
	return nil
}

// namespacesOf has the empty one for all.
func namespacesOf(namespace string, among []string) []string {
	if namespace != "" || len(among) == 0 {
		return []string{namespace}
	}
	return among
}

// requireOn is content with a role that has the object among its resourceNames. It is not for a read below an object,
// which may show others.
func (g guard) requireOn(ctx context.Context, caller *Caller, verb string, kind events.Kind, object Ref) error {
	if kind == events.KindLock {
		return g.require(ctx, caller, May(verb, kind), object) // Its name is not a workflow's.
	}
	if err := object.Check(); err != nil {
		return err
	}
	return g.allow(ctx, caller, May(verb, kind).on(object.Namespace, object.Name))
}

// requireFound is for a workflow that was found by its UID alone. To a caller who may not know of it, the denial
// passes for its absence.
func (g guard) requireFound(ctx context.Context, caller *Caller, verb, namespace string) error {
	err := g.require(ctx, caller, May(verb, events.KindWorkflow), Ref{Namespace: namespace})
	if HasCode(err, CodeForbidden) && !g.permits(ctx, caller, May("get", events.KindWorkflow), namespace) {
		return errHidden
	}
	return err
}

// hideAbsence makes a UID that is nobody's look like one that requireFound has hidden.
func (g guard) hideAbsence(ctx context.Context, caller *Caller, verb string, err error) error {
	if errors.Is(err, ErrNotFound) && !g.permits(ctx, caller, May(verb, events.KindWorkflow), "") {
		return errHidden
	}
	return err
}

func (g guard) permits(ctx context.Context, caller *Caller, right Right, namespace string) bool {
	return g.require(ctx, caller, right, Ref{Namespace: namespace}) == nil
}

func (r Right) on(namespace, name string) access.Action {
	return access.Action{Verb: r.Verb, Resource: r.Resource, Namespace: namespace, Name: name}
}

func (g guard) allow(ctx context.Context, caller *Caller, action access.Action) error {
	if caller == nil || caller.Name == "" {
		return ErrUnauthenticated
	}
	allowed, err := g.gate.Allows(ctx, &caller.Identity, action)
	if err != nil {
		return g.undecided(err)
	}
	if allowed {
		caller.used.Store(action, true)
		return nil
	}
	where := fmt.Sprintf("in namespace %q", action.Namespace)
	if action.Namespace == "" {
		where = "across all namespaces"
	}
	if caller.Lack != "" {
		where += ", and has no role at all: " + caller.Lack
	}
	return Errorf(CodeForbidden,
		"Permission denied: %s may not %s %s %s", caller.Name, action.Verb, action.Resource, where)
}

// recheck gives the denial of a right that a request has used and its caller has lost. Without an answer, a right stands.
func (g guard) recheck(ctx context.Context, caller *Caller) error {
	for action := range caller.used.Range {
		err := g.allow(ctx, caller, action.(access.Action))
		if err != nil && !errors.Is(err, errUndecided) {
			return err
		}
	}
	return nil
}

func (g guard) undecided(err error) error {
	g.log.Error().Err(err).Msg("a caller's identity or rights could not be checked")
	return errUndecided
}

// acting is the context for a write that the controller makes for the caller. mayRead is controller.Caller's.
func (c *Caller) acting(
	ctx context.Context, mayRead func(kind events.Kind, namespace, name string) error,
) (context.Context, context.CancelFunc) {
	known := controller.Caller{Email: c.Email, PreferredUsername: c.PreferredUsername, MayRead: mayRead, Trace: c.Trace}
	ctx = controller.WithCaller(ctx, known)
	if c.Warn != nil {
		ctx = controller.WithWarnings(ctx, c.Warn)
	}
	return writing(ctx)
}
