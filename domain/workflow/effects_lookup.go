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

type readConfigMap struct{}

func (readConfigMap) traits() Traits { return Traits{Kind: EffectReadConfigMap, Queue: QueueLookups} }

func (readConfigMap) due(s *State, _ time.Time, limit int) []string {
	return s.lookups.due(EffectReadConfigMap, limit)
}

func (readConfigMap) owed(s *State, target string, _ time.Time) bool {
	return s.lookups.open.Has(Effect{EffectReadConfigMap, target})
}

func (readConfigMap) prepare(s *State, target string, _ pod.Settings, _ time.Time) (Action, error) {
	return ReadConfigMap{s.Stream.Namespace, s.lookups.questions[Effect{EffectReadConfigMap, target}].configMap}, nil
}

func (readConfigMap) refused(s *State, failure EffectFailed) {
	asked := s.lookups.questions[failure.Effect].configMap
	s.journal.Emit(events.ConfigMapRead{ConfigMapQuestion: asked, Problem: failure.Error})
}

type readTemplate struct{}

func (readTemplate) traits() Traits { return Traits{Kind: EffectReadTemplate, Queue: QueueLookups} }

func (readTemplate) due(s *State, _ time.Time, limit int) []string {
	return s.lookups.due(EffectReadTemplate, limit)
}

func (readTemplate) owed(s *State, target string, _ time.Time) bool {
	return s.lookups.open.Has(Effect{EffectReadTemplate, target})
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
	return s.lookups.open.Has(Effect{EffectReadRepository, target})
}

func (readRepository) prepare(s *State, _ string, _ pod.Settings, _ time.Time) (Action, error) {
	return s.lookups.prepareRepository()
}

func (readRepository) refused(s *State, failure EffectFailed) {
	s.journal.Emit(events.RepositoryRead{Problem: failure.Error})
}

type readCache struct{}

func (readCache) traits() Traits { return Traits{Kind: EffectReadCache, Queue: QueueLookups} }

func (readCache) due(s *State, _ time.Time, limit int) []string {
	return s.lookups.due(EffectReadCache, limit)
}

func (readCache) owed(s *State, target string, _ time.Time) bool {
	return s.lookups.open.Has(Effect{EffectReadCache, target})
}

func (readCache) prepare(s *State, target string, _ pod.Settings, _ time.Time) (Action, error) {
	n := s.lookups.questions[Effect{EffectReadCache, target}].waiters[0]
	return ReadCache{s.Stream.Namespace, n.Name, n.Memo.CacheKey}, nil
}
