package grpc

import (
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
)

type infoMethods struct{ version wire.Version }

func (i infoMethods) mount(all service) {
	s, nothing := all.named(infoService), func(c *call) error { return c.reply(nil) }
	s.add("GetVersion", unary(func(*call, wire.Nothing) (wire.Version, error) { return i.version, nil }))
	s.add("GetUserInfo", unary(func(c *call, _ wire.Nothing) (wire.UserInfo, error) { return c.UserInfo(), nil }))
	s.add("GetInfo", nothing)
	s.add("CollectEvent", nothing) // Argo counts its dashboard's clicks with this.
	for _, ofArgoEvents := range []string{"/sensor.SensorService/*", "/eventsource.EventSourceService/*"} {
		all.routes.Post(ofArgoEvents, func(*web.Call) error { return web.ErrArgoEvents })
	}
}
