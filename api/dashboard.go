package api

func (s *Server) dashboardRoutes(*routes) {}
