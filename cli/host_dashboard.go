package cli

import (
	"github.com/spf13/pflag"

	"github.com/wakeline/wakeline/projections"
)

// dashboardFlags are what the operator adds to the dashboard.
type dashboardFlags struct{ links, columns string }

func (d *dashboardFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&d.links, "links", "", "links for the dashboard, as a YAML or JSON list of {name, scope, url}")
	flags.StringVar(&d.columns, "columns", "", "columns for its workflows, as a YAML or JSON list of {name, type, key}")
}

func (d *dashboardFlags) read() (additions projections.Additions, _ error) {
	if err := decodeSetting("--links", []byte(d.links), &additions.Links); err != nil {
		return additions, err
	}
	if err := decodeSetting("--columns", []byte(d.columns), &additions.Columns); err != nil {
		return additions, err
	}
	return additions, additions.Check()
}
