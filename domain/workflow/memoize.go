package workflow

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// cache lets a node take the outputs of an earlier one: by memoize, or from the run that was resubmitted.
type cache struct {
	run     *facts
	journal *journal
	scopes  *scopes
	lookups *lookups

	// reusable are by the paths of their nodes.
	reusable map[string]*events.Result
}

// cacheWord is what a ConfigMap's name and its keys may be.
var cacheWord = regexp.MustCompile(`^[a-zA-Z0-9][-._a-zA-Z0-9]{0,252}$`)

func cacheEffect(n *Node) Effect { return Effect{EffectReadCache, n.ID} }

func (ca *cache) apply(event events.Event) {
	switch e := event.(type) {
	case events.WorkflowSubmitted:
		ca.reusable = make(map[string]*events.Result, len(e.Reusable))
		for i := range e.Reusable {
			ca.reusable[e.Reusable[i].Path] = &e.Reusable[i]
		}
	case events.WorkflowRetried:
		ca.reusable = nil
	case events.CacheRequested:
		ca.lookups.ask(cacheEffect(ca.run.Node(e.Node)), question{}, e.Node)
	case events.CacheRead:
		ca.lookups.answer(cacheEffect(ca.run.Node(e.Node)))
	}
}

func (ca *cache) await(n *Node) error {
	switch {
	case n.routine.Memoize == nil || (n.Memo != nil && n.Memo.Answered):
		return nil
	case n.Memo != nil:
		return errWaiting
	}
	requested, err := ca.request(n)
	if err != nil {
		return err
	}
	ca.journal.Emit(requested)
	return errWaiting
}

func (ca *cache) request(n *Node) (events.CacheRequested, error) {
	path := field.NewPath("memoize")
	declared, err := renderStrictly(ca.scopes.ofNode(n, n.StartedAt, "memoize"), n.routine.Memoize, path)
	if err != nil {
		return events.CacheRequested{}, err
	}
	key := events.CacheKey{Cache: declared.Cache.ConfigMap.Name, Key: declared.Key}
	requested := events.CacheRequested{Node: n.Name, CacheKey: key}
	for _, word := range [][2]string{{"key", requested.Key}, {"cache.configMap.name", requested.Cache}} {
		if !cacheWord.MatchString(word[1]) {
			return requested, fmt.Errorf("%s: %q must match %s",
				path.Child(word[0]), expression.Abbreviate(word[1]), cacheWord)
		}
	}
	if declared.MaxAge != "" {
		maxAge, err := spec.ParseDuration(declared.MaxAge)
		if err != nil {
			return requested, fmt.Errorf("%s: %q %w", path.Child("maxAge"), expression.Abbreviate(declared.MaxAge), err)
		}
		requested.Since = ca.journal.now.Add(-maxAge)
	}
	return requested, nil
}

// CacheFound is the result of ReadCache. Entry is nil if there is none.
type CacheFound struct {
	Request ReadCache
	Entry   *events.CacheEntry
}

func (i CacheFound) decide(s *State) {
	n := s.Node(i.Request.Node)
	if n == nil || n.Finished() || n.Memo == nil || n.Memo.Answered || n.Memo.CacheKey != i.Request.Key {
		return
	}
	if reason := s.cache.whyMiss(n, i.Entry); reason != "" {
		s.journal.Emit(events.CacheRead{Node: n.Name, Reason: reason})
		return
	}
	source := "saved by " + i.Entry.Workflow.Name + " at " + i.Entry.SavedAt.Format(time.RFC3339)
	s.journal.Emit(events.CacheRead{Node: n.Name, Hit: true, Reason: source})
	s.finisher.end(events.Succeeded, events.NodeEnd{Node: n.Name, Outputs: i.Entry.Outputs, ExitCode: i.Entry.ExitCode})
}

func (ca *cache) whyMiss(n *Node, entry *events.CacheEntry) string {
	switch {
	case entry == nil:
		return "there is no entry"
	case entry.SavedAt.Before(n.Memo.Since):
		return "the entry is older than maxAge"
	case hasCollectable(entry.Outputs) && (entry.Workflow.UID != ca.run.Stream.UID || len(ca.run.EarlierRuns) > 0):
		return "the entry has an artifact that its workflow's artifactGC deletes"
	case entry.Outputs.Result == nil && n.routine.RunsPod() && n.capturesResult():
		return "the entry has no result"
	}
	saved := byName(entry.Outputs.Parameters)
	for _, declared := range n.routine.Outputs.Parameters.Parameters {
		if _, has := saved[declared.Name]; !has {
			return "the entry has no parameter " + declared.Name
		}
	}
	return ""
}

// memoize comes before the node's locks are released, so that the next holder finds the entry.
func (ca *cache) memoize(n *Node) {
	if n.Memo != nil && !n.Memo.Hit && n.Phase == events.Succeeded {
		ca.journal.Emit(events.OutputsMemoized{Node: n.Name, CacheKey: n.Memo.CacheKey})
	}
}

func (ca *cache) mustHold(n *Node) bool {
	return !n.IsAttempt() && (n.routine.Synchronization != nil || n.routine.Memoize != nil || ca.reusableFor(n) != nil)
}

// results leaves out one with an artifact that this workflow deletes.
func (ca *cache) results(changesParameters bool) (results []events.Result) {
	for _, n := range ca.run.Nodes {
		ranPod := n.routine != nil && n.routine.RunsPod() && !n.routine.IsDaemon() && !n.IsAttempt()
		if ranPod && n.Phase == events.Succeeded && n.path() != "" && !hasCollectable(n.Outputs) {
			result := events.Result{Path: n.path(), ID: n.ID, Inputs: n.Inputs, Outputs: n.Outputs, ExitCode: n.ExitCode}
			if changesParameters {
				result.Artifacts = n.InputArtifacts
			}
			results = append(results, result)
		}
	}
	return results
}

// reusableFor passes over a result that was made from other inputs, and all of them once the workflow is retried.
func (ca *cache) reusableFor(n *Node) *events.Result {
	if len(ca.reusable) == 0 || !n.routine.RunsPod() {
		return nil
	}
	result := ca.reusable[n.path()]
	if result == nil || !maps.Equal(byName(result.Inputs), byName(n.Inputs)) {
		return nil
	}
	if len(result.Artifacts) > 0 && !reflect.DeepEqual(events.Tree(result.Artifacts), events.Tree(n.InputArtifacts)) {
		return nil
	}
	return result
}
