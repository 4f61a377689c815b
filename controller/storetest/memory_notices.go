package storetest

import (
	"cmp"
	"context"
	"slices"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Notices gives the oldest of those that a follower has not heard.
func (m *Memory) Notices(_ context.Context, follower string, limit int) ([]controller.Notice, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.byUID[follower]
	if s == nil {
		return nil, nil
	}
	notices := slices.SortedFunc(slices.Values(s.notices), func(a, b controller.Notice) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.UID, b.UID), a.Version-b.Version)
	})
	return notices[:min(limit, len(notices))], nil
}

// HasNotices reports whether any stream has one.
func (m *Memory) HasNotices() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(m.streams, func(s *memoryStream) bool { return len(s.notices) > 0 })
}

// Followers gives the live streams that follow a topic in a namespace, by name.
func (m *Memory) Followers(_ context.Context, namespace, topic string, limit int) (found []projections.Listing, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.followers(namespace, topic) {
		found = append(found, s.listing)
	}
	slices.SortFunc(found, func(a, b projections.Listing) int { return cmp.Compare(a.Stream.Name, b.Stream.Name) })
	return found[:min(limit, len(found))], nil
}

func (m *Memory) followers(namespace, topic string) (found []*memoryStream) {
	for _, s := range m.streams {
		if s.listing.Stream.Namespace == namespace && slices.Contains(s.follows, topic) {
			found = append(found, s)
		}
	}
	return found
}

func (m *Memory) giveNotices(change controller.Change) {
	source := change.Stream
	for _, record := range change.Records {
		var topic string
		switch record.Event.(type) {
		case events.WorkflowSucceeded, events.WorkflowFailed, events.WorkflowErrored, events.WorkflowAbandoned:
			topic = projections.TopicRunEnds
		default:
			if source.Kind != events.KindCron {
				continue
			}
			topic = projections.TopicOfCron(source.Name)
		}
		notice := controller.Notice{UID: source.UID, Name: source.Name, Version: record.Version, Time: record.Time}
		for _, s := range m.followers(source.Namespace, topic) {
			s.notices = append(slices.Clip(s.notices), notice)
		}
	}
}

// unheard gives a new slice, since a standby may share the old.
func (s *memoryStream) unheard(heard []controller.Notice) []controller.Notice {
	return slices.DeleteFunc(slices.Clone(s.notices), func(n controller.Notice) bool { return slices.Contains(heard, n) })
}

// noticed gives the heads of the streams in some shards that have notices, as due now.
func (m *Memory) noticed(shards events.Shards) (heads []controller.Head) {
	for _, s := range m.streams {
		if len(s.notices) > 0 && shards.Has(s.listing.Stream.UID) {
			head := s.head()
			head.WakeAt = m.Now()
			heads = append(heads, head)
		}
	}
	return heads
}
