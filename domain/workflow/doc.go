// Package workflow holds the rules of one workflow, as a state machine that does no I/O and has no clock.
//
//	Apply(record)         folds one event into the State
//	Decide(now, inputs)   gives the events that follow from commands, observations and the time
//	Owed(now, limit)      lists the Effects still to be done outside; Prepare turns one into an Action
//	NextWake(now)         says when Decide must be called again, even if nothing is heard
//
// The caller's duties, in order:
//
//  1. Call Decide. It applies its events to the State as it goes.
//  2. Commit them, with NextWake. If that fails, throw the State away and fold the history again.
//  3. Only then do what is Owed, one Effect for each subject at a time, and hand every outcome back
//     to Decide as EffectDone or EffectFailed.
//
// A pod's end, for example, comes in as PodSeen and gives NodeSucceeded. Applying that puts the node's
// DAG on the agenda and makes the tasks that needed it ready. Decide works the agenda off, which gives
// their NodeStarted, and applying those makes their pods owed. Nothing else is visited, so the cost
// does not grow with the workflow.
package workflow
