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
