package api

func (s *Server) argoRoutes(*routes) {}
