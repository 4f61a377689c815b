package controller

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// followerPatience is how long a read that follows a container is given to end, once the step has.
const followerPatience = 3 * time.Second

// logKey names a container's log.
type logKey struct {
	pod       pod.Ref
	container string
}

// complete adds to what was saved of each container's log while it ran, and says what is missing.
func (k *logKeeper) complete(ctx context.Context, e workflow.SaveLog) (events.LogSaved, error) {
	saved := events.LogSaved{Pod: e.Pod.Name}
	for _, container := range e.Containers {
		one, err := k.completeContainer(ctx, e, logKey{e.Pod, container})
		if err != nil {
			return saved, err
		}
		saved.Bytes, saved.Cut = saved.Bytes+one.Bytes, saved.Cut || one.Cut
		if slices.Contains(e.Started, container) {
			saved.Rotated, saved.Problem = saved.Rotated || one.Rotated, cmp.Or(saved.Problem, one.Problem)
		}
	}
	if !e.LacksImageIDs {
		return saved, nil
	}
	// The reads have waited for the kubelet to see the step start.
	found, err := findPod(ctx, k.cluster, e.Pod)
	if err != nil && !e.LastTry {
		return saved, err
	}
	if found != nil {
		saved.ImageIDs = pod.ImageIDs(found)
	}
	return saved, nil
}

func (k *logKeeper) completeContainer(ctx context.Context, e workflow.SaveLog, key logKey) (events.LogSaved, error) {
	followed := k.tailOf(key)
	if followed != nil {
		if slices.Contains(e.Started, key.container) {
			awaitEnd(followed)
		}
		if err := k.save(ctx, key, followed); err != nil {
			return events.LogSaved{}, err
		}
	}
	sawTheEnd := followed != nil && followed.sawTheEnd()

	served, unread := k.readLog(ctx, key, e.Bytes)
	isGone := errors.Is(unread, ErrNotFound)
	givesUp := e.LastTry && !errors.Is(unread, ErrNoRight)
	if unread != nil && !isGone && !sawTheEnd && !givesUp {
		return events.LogSaved{}, unread
	}
	// A kubelet that does not answer may have used up the call's time.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	kept, err := k.addToSavedLog(ctx, key, served, e.Bytes)
	rotated := !served.cut && len(kept.lines) > len(served.lines)
	saved := events.LogSaved{Bytes: len(kept.lines), Cut: kept.cut, Rotated: rotated}
	missing := "the end of the log may be missing: "
	if len(kept.lines) == 0 {
		missing = "the log was lost: "
	}
	// A follower that found nothing, though lines were saved before, came after a rotation.
	isWhole := sawTheEnd && (followed.hasRead() || len(kept.lines) == 0)
	switch {
	case kept.hasGap():
		saved.Problem = "lines of the log may be missing, where it says so"
	case isWhole:
	case isGone:
		saved.Problem = missing + "the pod or its container was removed before it could be read"
	case unread != nil:
		saved.Problem = missing + errorText(unread)
	case len(served.lines) == 0 && len(kept.lines) > 0:
		saved.Problem = missing + "the kubelet rotated it after it was last read"
	}
	return saved, err
}

func awaitEnd(tail *logTail) {
	select {
	case <-tail.ended:
	case <-time.After(followerPatience):
	}
}

// readLog gives the end of what the kubelet serves, which is only the newest file of a log that it has rotated.
func (k *logKeeper) readLog(ctx context.Context, key logKey, limit int) (logText, error) {
	tail := newLogTail(limit, false, nil)
	log, err := k.cluster.Logs(ctx, key.pod, tail.options(key.container))
	if err == nil {
		err = tail.read(log)
	}
	text, _ := tail.unsaved()
	return text, err
}

// addToSavedLog gives what the store has afterwards.
func (k *logKeeper) addToSavedLog(ctx context.Context, key logKey, text logText, limit int) (kept logText, err error) {
	err = untilNoConflict(ctx, func() error {
		var earlier logText
		stored, err := k.store.SavedLog(ctx, key.pod.Owner.UID, key.pod.Name, key.container)
		if err == nil {
			earlier, err = decompressed(stored)
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		kept = earlier.join(text).last(limit)
		if bytes.Equal(kept.lines, earlier.lines) {
			return nil
		}
		return k.store.SaveLog(ctx, key.pod.Owner.UID, key.pod.Name, key.container, stored, kept.compressed())
	})
	return kept, err
}
