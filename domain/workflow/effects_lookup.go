package workflow

import (
	"time"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
)

// The effects that read something for Decide. Each is owed from its question until its answer.
const (
	EffectReadConfigMap  EffectKind = "ReadConfigMap"
	EffectReadTemplate   EffectKind = "ReadTemplate"
	EffectReadRepository EffectKind = "ReadRepository"
	EffectReadCache      EffectKind = "ReadCache"
)

// due gives those of a kind among the oldest open questions, so that all kinds share the limit.
func (l *lookups) due(kind EffectKind, limit int) []string {
	var targets []string
	for effect := range l.open.all() {
		if limit == 0 {
			break
		}
		limit--
		if effect.Kind == kind {
			targets = append(targets, effect.Target)
		}
	}
	return targets
}

type readConfigMap struct{}

func (readConfigMap) traits() Traits { return Traits{Kind: EffectReadConfigMap, Queue: QueueLookups} }

func (readConfigMap) due(s *State, _ time.Time, limit int) []string {
	return s.lookups.due(EffectReadConfigMap, limit)
}

func (readConfigMap) owed(s *State, target string, _ time.Time) bool {
	return s.lookups.open.has(Effect{EffectReadConfigMap, target})
}

func (readConfigMap) prepare(s *State, target string, _ pod.Settings, _ time.Time) (Action, error) {
	return ReadConfigMap{s.Stream.Namespace, s.lookups.questions[Effect{EffectReadConfigMap, target}].configMap}, nil
}

func (readConfigMap) refused(d *decision, failure EffectFailed) {
	asked := d.lookups.questions[failure.Effect].configMap
	d.Emit(events.ConfigMapRead{ConfigMapQuestion: asked, Problem: failure.Error})
}

type readTemplate struct{}

func (readTemplate) traits() Traits { return Traits{Kind: EffectReadTemplate, Queue: QueueLookups} }

func (readTemplate) due(s *State, _ time.Time, limit int) []string {
	return s.lookups.due(EffectReadTemplate, limit)
}

func (readTemplate) owed(s *State, target string, _ time.Time) bool {
	return s.lookups.open.has(Effect{EffectReadTemplate, target})
}

func (readTemplate) prepare(s *State, target string, _ pod.Settings, _ time.Time) (Action, error) {
	return ReadTemplate{s.Stream.Namespace, s.lookups.questions[Effect{EffectReadTemplate, target}].template}, nil
}

type readRepository struct{}

func (readRepository) traits() Traits { return Traits{Kind: EffectReadRepository, Queue: QueueLookups} }

func (readRepository) due(s *State, _ time.Time, limit int) []string {
	return s.lookups.due(EffectReadRepository, limit)
}

func (readRepository) owed(s *State, target string, _ time.Time) bool {
	return s.lookups.open.has(Effect{EffectReadRepository, target})
}

func (readRepository) prepare(s *State, _ string, _ pod.Settings, _ time.Time) (Action, error) {
	return s.prepareRepository()
}

func (readRepository) refused(d *decision, failure EffectFailed) {
	d.Emit(events.RepositoryRead{Problem: failure.Error})
}

type readCache struct{}

func (readCache) traits() Traits { return Traits{Kind: EffectReadCache, Queue: QueueLookups} }

func (readCache) due(s *State, _ time.Time, limit int) []string {
	return s.lookups.due(EffectReadCache, limit)
}

func (readCache) owed(s *State, target string, _ time.Time) bool {
	return s.lookups.open.has(Effect{EffectReadCache, target})
}

func (readCache) prepare(s *State, target string, _ pod.Settings, _ time.Time) (Action, error) {
	n := s.lookups.questions[Effect{EffectReadCache, target}].waiters[0]
	return ReadCache{s.Stream.Namespace, n.Name, n.Memo.CacheKey}, nil
}
