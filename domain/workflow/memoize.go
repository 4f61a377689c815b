package workflow

import (
	"fmt"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// CacheEntry is the latest that was saved under a key.
type CacheEntry struct {
	events.CacheEntrySaved
	SavedAt time.Time `json:"savedAt"`
}

// cacheWord is what a ConfigMap's name and its keys may be.
var cacheWord = regexp.MustCompile(`^[a-zA-Z0-9][-._a-zA-Z0-9]{0,252}$`)

func cacheEffect(n *Node) Effect { return Effect{EffectReadCache, n.ID} }

func (s *State) applyMemo(event events.Event) {
	switch e := event.(type) {
	case events.CacheRequested:
		s.ask(cacheEffect(s.Node(e.Node)), question{}, e.Node)
	case events.CacheRead:
		s.answer(cacheEffect(s.Node(e.Node)))
	}
}

func (d *decision) awaitCache(n *Node) error {
	switch {
	case n.routine.Memoize == nil || (n.Memo != nil && n.Memo.Answered):
		return nil
	case n.Memo != nil:
		return errWaiting
	}
	requested, err := d.cacheRequest(n)
	if err != nil {
		return err
	}
	d.Emit(requested)
	return errWaiting
}

func (d *decision) cacheRequest(n *Node) (events.CacheRequested, error) {
	path := field.NewPath("memoize")
	declared, err := expression.RenderFields(d.nodeScope(n, n.StartedAt, "memoize"), n.routine.Memoize, path, expression.Strict)
	if err != nil {
		return events.CacheRequested{}, err
	}
	requested := events.CacheRequested{Node: n.Name, CacheKey: events.CacheKey{Cache: declared.Cache.ConfigMap.Name, Key: declared.Key}}
	for _, word := range [][2]string{{"key", requested.Key}, {"cache.configMap.name", requested.Cache}} {
		if !cacheWord.MatchString(word[1]) {
			return requested, fmt.Errorf("%s: %q must match %s", path.Child(word[0]), expression.Abbreviate(word[1]), cacheWord)
		}
	}
	if declared.MaxAge != "" {
		maxAge, err := spec.ParseDuration(declared.MaxAge)
		if err != nil {
			return requested, fmt.Errorf("%s: %q %w", path.Child("maxAge"), expression.Abbreviate(declared.MaxAge), err)
		}
		requested.Since = d.now.Add(-maxAge)
	}
	return requested, nil
}

// CacheFound is the result of ReadCache. Entry is nil if there is none.
type CacheFound struct {
	Request ReadCache
	Entry   *CacheEntry
}

func (i CacheFound) decide(d *decision) {
	n := d.Node(i.Request.Node)
	if n == nil || n.Finished() || n.Memo == nil || n.Memo.Answered || n.Memo.CacheKey != i.Request.Key {
		return
	}
	if reason := d.whyMiss(n, i.Entry); reason != "" {
		d.Emit(events.CacheRead{Node: n.Name, Reason: reason})
		return
	}
	d.Emit(events.CacheRead{Node: n.Name, Hit: true, Reason: "saved by " + i.Entry.Workflow.Name + " at " + i.Entry.SavedAt.Format(time.RFC3339)})
	d.end(events.Succeeded, events.NodeEnd{Node: n.Name, Outputs: i.Entry.Outputs, ExitCode: i.Entry.ExitCode})
}

func (s *State) whyMiss(n *Node, entry *CacheEntry) string {
	switch {
	case entry == nil:
		return "there is no entry"
	case entry.SavedAt.Before(n.Memo.Since):
		return "the entry is older than maxAge"
	case hasCollectable(entry.Outputs) && (entry.Workflow.UID != s.Stream.UID || len(s.EarlierRuns) > 0):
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
func (d *decision) memoize(n *Node) {
	if n.Memo != nil && !n.Memo.Hit && n.Phase == events.Succeeded {
		d.Emit(events.OutputsMemoized{Node: n.Name, CacheKey: n.Memo.CacheKey})
	}
}

// EntryFor gives what must be saved in the transaction of an OutputsMemoized.
func (s *State) EntryFor(memoized events.OutputsMemoized) events.CacheEntrySaved {
	n := s.Node(memoized.Node)
	return events.CacheEntrySaved{Workflow: events.Run{Name: s.Stream.Name, UID: s.Stream.UID}, Outputs: n.Outputs, ExitCode: n.ExitCode}
}
