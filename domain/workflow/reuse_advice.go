package workflow

import "github.com/wakeline/wakeline/domain/history"

// CouldReuse reports whether a node's template could ask for a worker, and has not been told whether to.
func (s *State) CouldReuse(n *history.Node) bool {
	s.resolution.resolve()
	indexed := s.indexed(n)
	return indexed != nil && indexed.routine != nil && indexed.routine.CouldReuse(s.Program.Spec.PodMetadata)
}
