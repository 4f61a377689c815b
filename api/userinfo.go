package api

import "net/http"

// UserInfo is Argo's description of the caller.
type UserInfo struct {
	Issuer                  string   `json:"issuer,omitempty"`
	Subject                 string   `json:"subject"`
	Groups                  []string `json:"groups,omitempty"`
	Name                    string   `json:"name,omitempty"`
	Email                   string   `json:"email,omitempty"`
	EmailVerified           bool     `json:"emailVerified,omitempty"`
	ServiceAccountName      string   `json:"serviceAccountName,omitempty"`
	ServiceAccountNamespace string   `json:"serviceAccountNamespace,omitempty"`
}

func (s *Server) accessRoutes(router *routes) {
	router.get("/api/v1/userinfo", anyUser, s.handle(func(r *http.Request) (any, error) {
		v := visitOf(r)
		info := UserInfo{Issuer: v.Issuer, Subject: v.Subject, Groups: v.Groups, Name: v.FullName, Email: v.Email, EmailVerified: v.EmailVerified}
		if len(v.Users) > 0 {
			info.ServiceAccountNamespace, info.ServiceAccountName = v.Users[0].Account()
		}
		return info, nil
	}))
}
