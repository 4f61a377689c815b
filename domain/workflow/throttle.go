package workflow

// throttle says whether anything may start.
type throttle struct {
	run      *facts
	journal  *journal
	schedule *schedule
	revision *revision
	control  *control
	pods     *podTracker
	sizer    *sizer
	futility *futility
}

func (th *throttle) hasRoomForPod() bool {
	limit := th.run.Program.Spec.Parallelism
	return limit == nil || int64(th.pods.live.Len()-th.pods.serving) < *limit
}

func (th *throttle) canFeedStarved() bool {
	return th.schedule.starved.Len() > 0 && th.hasRoomForPod() && !th.control.isPaused()
}

// awaitRoom gives errWaiting unless the workflow as a whole has room for another node, and then sees that n gets
// another turn when it may have. A workflow that is past its deadline or a limit is wound down.
func (th *throttle) awaitRoom(n *Node) error {
	switch {
	case th.control.isOverdue():
		th.control.enforceDeadline()
	case len(th.run.Nodes) >= MaxNodes:
		th.control.abort("the workflow has reached the limit of %d nodes", MaxNodes)
	case th.futility.tooDeep >= maxTooDeep:
		th.control.abort("a recursion has no end: templates were nested %d deep %d times, and no pod was created meanwhile",
			MaxDepth, maxTooDeep)
	case th.sizer.excess() != nil:
		th.sizer.enforce()
	case th.journal.isFull():
		th.schedule.enqueue(n)
	case !th.hasRoomForPod() || th.control.isPaused():
		th.schedule.starve(n)
	default:
		return nil
	}
	return errWaiting
}

// mayMove is false while the workflow queues for its start, which after a retry it does with nodes in its tree,
// and until those have their new values.
func (th *throttle) mayMove() bool {
	return (!th.run.StartedAt.IsZero() && th.revision.outdated.Len() == 0) || th.control.windingDown()
}
