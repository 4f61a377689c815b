package history

// Culprits are the innermost nodes whose failure has failed the workflow, at most limit of them. A failure that was
// tolerated is not among them, nor that of an exit handler which ran after another.
func (w *Workflow) Culprits(limit int) []*Node {
	if w.FailedStep == nil {
		return nil
	}
	deciding := w.Node(w.FailedStep.Node)
	if root := w.Root(); root != nil && root.Phase.Unsuccessful() {
		deciding = root
	}
	if deciding == nil {
		return nil
	}
	return deciding.Blamed(limit)
}

// RecordedFailedStep is the node of FailedStep, for a listing. It is nil for a workflow that was imported, or submitted
// at format level 1, whose stored listing may not have it, and must agree with its events.
func (w *Workflow) RecordedFailedStep() *Node {
	if w.FailedStep == nil || w.legacy != nil || w.Imported != nil {
		return nil
	}
	return w.Node(w.FailedStep.Node)
}
