package lock

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/events"
)

// Limit is how many may hold the lock, and whether that is known.
func (s *State) Limit() (limit int, known bool) {
	switch kind := s.Name().Type; {
	case s.Corrupt != "":
	case kind == Mutex:
		return 1, true
	case kind == Database && s.Stored != nil:
		return *s.Stored, true
	case s.Reading != nil && (s.Reading.Problem == "" || s.Reading.Passing && s.Reading.Limit > 0):
		return s.Reading.Limit, true
	}
	return 0, false
}

// Refusal says why no request will be granted, however long it waits, or nothing.
func (s *State) Refusal() string {
	switch name := s.Name(); {
	case s.Corrupt != "":
		return s.Corrupt
	case name.Type == Database && s.Stored == nil:
		return fmt.Sprintf("no limit is set for the database semaphore %q", name.Key)
	case s.Reading != nil && !s.Reading.Passing:
		return s.Reading.Problem
	}
	return ""
}

// Due gives the waiting requests that this lock has an answer for: room, or a refusal. A request keeps its
// place while it waits for its other locks, so those behind it wait too.
func (s *State) Due() []*Entry {
	if s.Refusal() != "" {
		return s.Queue
	}
	limit, _ := s.Limit()
	free := limit - len(s.Holders)
	var due, wantOthers []*Entry
	for ahead, entry := range s.Queue {
		if ahead-len(wantOthers) >= free {
			break
		}
		// One that waits for what this request's own templates hold would otherwise wait with it for ever.
		for i := 0; len(entry.Within) > 0 && i < len(wantOthers); i++ {
			if slices.ContainsFunc(wantOthers[i].Locks, func(name string) bool { return slices.Contains(entry.Within, name) }) {
				ahead--
			}
		}
		if ahead < free {
			due = append(due, entry)
		}
		if len(entry.Locks) > 1 {
			wantOthers = append(wantOthers, entry)
		}
	}
	return due
}

// WaitMessage is Argo's.
func (s *State) WaitMessage() string {
	limit, known := s.Limit()
	switch name := s.Name(); {
	case name.Type == Parallelism:
		return "Workflow processing has been postponed because too many workflows are already running"
	case known:
		return fmt.Sprintf("Waiting for %s lock. Lock status: %d/%d", name, max(0, limit-len(s.Holders)), limit)
	default:
		return fmt.Sprintf("Waiting for %s lock", name)
	}
}

// ConfigMapKey is where a ConfigMap's semaphore has its limit.
func (n Name) ConfigMapKey() (configMap, key string) {
	configMap, key, _ = strings.Cut(n.Key, "/")
	return configMap, key
}

// LimitIn reads a semaphore's limit. found is nil if there is no such ConfigMap. What is not a number is not
// shown: the requester may have no right to read it.
func (n Name) LimitIn(found *corev1.ConfigMap) events.LimitRead {
	configMap, key := n.ConfigMapKey()
	if found == nil {
		return events.LimitRead{Problem: fmt.Sprintf("there is no ConfigMap %q in namespace %s", configMap, n.Namespace)}
	}
	limit, err := strconv.ParseUint(strings.TrimSpace(found.Data[key]), 10, 31)
	if err != nil {
		return events.LimitRead{Problem: fmt.Sprintf("ConfigMap %q has no key %q that holds a whole number", configMap, key)}
	}
	return events.LimitRead{Limit: int(limit)}
}
