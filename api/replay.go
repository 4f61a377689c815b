package api

func (s *Server) replayRoutes(*routes) {}
