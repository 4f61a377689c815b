package expression

// Defer is Resolve, but leaves every tag that reads one of the later variables to whoever receives the value.
func (s *Scope) Defer(text Text, mode Mode, later func(name string) bool) (Text, error) {
	outerLater, outerResolved := s.Later, s.resolved
	defer func() { s.Later, s.resolved = outerLater, outerResolved }()
	s.Later, s.resolved = later, nil
	return s.Resolve(text, mode)
}
