// Package app has Wakeline's use cases. Every front door calls them, and nothing below them.
//
// A use case takes a context, a Caller and a typed request. It checks the caller's rights before it shows or changes
// anything, and applies strict mode, idempotency keys and redaction, so a front door only translates. It passes each
// error that it gets to Service.Public before a caller sees it, and ends the context once it has sent the answer, which
// counts against the service's memory until then.
package app

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/memory"
	"github.com/wakeline/wakeline/projections"
)

// Config is what the use cases work with.
type Config struct {
	Engine *controller.Controller
	Store  Store
	Logs   PodLogs
	// Changes must hear of every commit, on whichever replica.
	Changes   *Changes
	Artifacts ArtifactStores
	// ArtifactEndpoints are the S3 endpoints, beside the repositories', that artifacts are served from.
	ArtifactEndpoints []string
	// Access says who a caller is and what they may do, and Sealer seals their sessions.
	Access *access.Gate
	Sealer access.Sealer
	Limits Limits
	// Prices is nil unless usage is to be shown in money too.
	Prices *projections.Prices
	// Memory is the engine's, or nil for the default budget.
	Memory *memory.Budget
	// SignInCode, if set, signs one browser in with SignInToken, soon after the start.
	SignInCode, SignInToken access.Secret
	Log                     zerolog.Logger
	// Draining ends open streams, and readiness, when the service begins to shut down.
	Draining context.Context
}

// App is all the use cases, by what they are about.
type App struct {
	Callers  *Callers
	Sessions *Sessions
	Service  *Service

	Objects     *Objects
	Histories   *Histories
	Manifests   *Manifests
	Drafts      *Drafts
	Submissions *Submissions
	Workflows   *Workflows
	Crons       *Crons
	Notifiers   *Notifiers
	Archive     *Archive
	Locks       *Locks
	Watches     *Watches
	Logs        *Logs
	Artifacts   *Artifacts
	Audit       *Audit
	Overviews   *Overviews
	Usage       *Usage
	Mirrors     *Mirrors
	Pods        *Pods
}

// New makes no call yet.
func New(c Config) *App {
	store, engine := c.Store, c.Engine
	guard := guard{c.Access, c.Log}
	finder := finder{store}
	if c.Memory == nil {
		c.Memory = memory.NewBudget(memory.DefaultBudget)
	}
	reads := reads{store, c.Memory}
	folds := newFolds(reads, engine.Era)
	redactor := redactor{guard, store}
	renderer := renderer{reads, folds}
	streams := streams{guard, c.Draining}
	starter := starter{store, engine, renderer}
	callers := newCallers(c.Access, c.Limits, guard)
	service := &Service{guard, store, c.Draining, c.Log, Bodies{c.Memory.Requests}}
	manifests := &Manifests{guard, engine}
	submissions := &Submissions{guard, store, engine, finder, starter, service, c.Log}
	return &App{
		Callers:     callers,
		Sessions:    newSessions(c, callers),
		Service:     service,
		Objects:     &Objects{guard, store, engine, finder, renderer, redactor},
		Histories:   &Histories{guard, store, reads, finder, redactor, streams, c.Changes},
		Manifests:   manifests,
		Drafts:      &Drafts{guard, store, engine, finder, redactor, manifests, submissions},
		Submissions: submissions,
		Workflows:   &Workflows{guard, store, engine, finder, renderer},
		Crons:       &Crons{guard, store, engine, finder},
		Notifiers:   &Notifiers{guard, store, engine, finder, redactor},
		Archive:     &Archive{guard, store, renderer, starter},
		Locks:       &Locks{guard, engine},
		Watches:     &Watches{guard, store, finder, folds, streams, c.Changes, newSharedLists(listerOf(store)), newSharedAnswers()},
		Logs:        &Logs{guard, store, c.Logs, finder, folds, streams, c.Changes},
		Artifacts:   &Artifacts{guard, store, engine, c.Artifacts, c.ArtifactEndpoints, finder, folds},
		Audit:       &Audit{guard, store, redactor, streams},
		Overviews:   &Overviews{guard, store, finder, folds, redactor},
		Usage:       newUsage(guard, c),
		Mirrors:     &Mirrors{guard, store, engine},
		Pods:        &Pods{store, engine, streams},
	}
}

// writing is the context for a write, which goes on if the caller hangs up: a commit that nobody acts on would wait
// for its wake time.
func writing(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
}
