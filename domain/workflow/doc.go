// Package workflow holds the rules of one workflow, as a state machine that does no I/O and has no clock.
//
//	Apply(record)         folds one event into the history, and into an index of what can move
//	Decide(now, inputs)   gives the events that follow from commands, observations and the time
//	Owed(now, limit)      lists the Effects still to be performed outside; Prepare turns one into an Action
//	NextWake(now)         says when Decide must be called again, even if nothing is heard
//	LockBusiness(now, …)  gives what the commit has to tell its locks; their answers come back as LocksAnswered
//
// The caller's duties, in order:
//
//  1. Call Decide. It applies its events to the State as it goes.
//  2. Commit them, with NextWake. If that fails, throw the State away and fold the history again.
//  3. Only then perform what is Owed, one Effect for each Subject at a time, and hand every outcome back
//     to Decide as EffectDone or EffectFailed.
//
// # Concerns
//
// State only puts concerns together. Each is a type that owns its fields, and names the others that it uses. All read
// the facts, which are the history and its decoded manifest, and emit events through the journal. From the bottom up:
//
//	schedule, control                    which nodes have a turn; suspension, the deadline and wind-down
//	scopes, resolution, lookups          what tags see, which template a node runs, what is asked of the outside
//	podTracker, podLogs, cleanup         live pods and their checks; logs to save; podGC and the time to live
//	budget, objectSet, metrics           the disruption budget; volume claims; a manifest's own metrics
//	lockRequests, cache                  synchronization; memoize
//	artifacts, collection                locations; artifactGC
//	tree                                 the nodes' links, and what each waits for
//	throttle, binder, planner            whether a node may start, with which inputs, and with what fixed
//	podBuilder, podRules                 what a pod is told, and what follows from what it does
//	outputRules, finisher                a node's outputs, and its end
//	runner, sequencer, retrier, hooks    a node's turn: steps, tasks, loops, attempts and hooks
//	reviser, lifecycle                   a retry's new parameters; the workflow's start and its outcome
//
// A method named apply follows events, and holds no rule. One named await asks for what is missing, and gives
// errWaiting until it is there. A method that answers a question emits nothing.
//
// # One pod's end
//
// It comes in as PodSeen. podRules has finisher emit NodeSucceeded. Applying that, tree makes the tasks that needed the
// node ready, and puts their DAG on the schedule. Decide gives the DAG its turn, sequencer emits their NodeStarted, and
// applying those has podTracker owe their pods. Nothing else is visited, so the cost does not grow with the workflow.
//
// The observation and the DAG's turn are two moves. Each is recorded with its first event, for Replay.
//
// # Where a change goes
//
// A new effect is an effectRule, with its Action and an entry in effectRules. A new Input that emits events is listed in
// moveTypes. A new concern is a field of State, wired in state.go, and called from Apply if it keeps an index.
package workflow
