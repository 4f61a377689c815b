package cli

import (
	"fmt"
	"net/url"

	"github.com/spf13/pflag"

	"github.com/wakeline/wakeline/adapters/notify"
	"github.com/wakeline/wakeline/service"
)

// notifyFlags are what the operator says about notifications.
type notifyFlags struct {
	allowed      []string
	dashboardURL string
}

func (n *notifyFlags) add(flags *pflag.FlagSet) {
	flags.StringSliceVar(&n.allowed, "notify-allow", nil,
		"the CIDRs, among loopback, private and link-local addresses, that notifiers may reach")
	flags.StringVar(&n.dashboardURL, "dashboard-url", "",
		"the dashboard's URL as people see it, which notifications link to (default on the local runner: this machine's)")
}

func (n *notifyFlags) apply(options *service.Options) (err error) {
	options.NotifyGuard, err = notify.NewGuard(n.allowed)
	if err != nil {
		return fmt.Errorf("--notify-allow: %w", err)
	}
	options.DashboardURL = n.dashboardURL
	if n.dashboardURL == "" {
		return nil
	}
	parsed, err := url.Parse(n.dashboardURL)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Host == "" || parsed.RawQuery+parsed.Fragment != "" {
		return fmt.Errorf("--dashboard-url: %q is not a URL such as https://wakeline.example.com", n.dashboardURL)
	}
	return nil
}
