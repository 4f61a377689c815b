package web

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/api/wire"
)

// UserInfo describes the caller as Argo does.
func (c *Call) UserInfo() wire.UserInfo {
	who := c.Caller
	info := wire.UserInfo{
		Issuer: who.Issuer, Subject: who.Subject, Groups: who.Groups,
		Name: who.FullName, Email: who.Email, EmailVerified: who.EmailVerified,
	}
	if len(who.Users) > 0 {
		info.ServiceAccountNamespace, info.ServiceAccountName = who.Users[0].Account()
	}
	return info
}

// HeaderWithoutCredentials gives the request's headers. A proxy may repeat the token under any name.
func (c *Call) HeaderWithoutCredentials() http.Header {
	header, token := c.Header.Clone(), string(c.Bearer())
	header.Del("X-Hook-UUID") // It is Bitbucket's secret.
	isToken := func(value string) bool { return token != "" && strings.TrimPrefix(value, "Bearer ") == token }
	maps.DeleteFunc(header, func(_ string, values []string) bool { return slices.ContainsFunc(values, isToken) })
	return header
}
