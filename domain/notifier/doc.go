// Package notifier has the rules of telling people what has happened.
//
// One failure passes through these:
//
//  1. [OccurrencesOf] finds it in the events of a commit. The store keeps the [Occurrence] in that same commit, so no
//     crash, purge or trim can come between the two.
//  2. [Route] says which notifiers want it. It opens an [Incident], which a later success resolves.
//  3. The store replaces the occurrence with a [Delivery] for each of those notifiers.
//  4. [State.Plan] says which deliveries go out now, alone or as a digest, and [State.Settle] records what came of
//     them. The commit of those events removes the deliveries that are over.
package notifier
