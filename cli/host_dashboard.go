package cli

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/service"
)

// dashboardFlags are what the operator adds to the dashboard, and to reports of usage.
type dashboardFlags struct{ links, columns, prices string }

func (d *dashboardFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&d.links, "links", "", "links for the dashboard, as a YAML or JSON list of {name, scope, url}")
	flags.StringVar(&d.columns, "columns", "", "columns for its workflows, as a YAML or JSON list of {name, type, key}")
	flags.StringVar(&d.prices, "prices", "",
		"what an hour of a core, a GiB and a GPU costs, as in cpu=0.04,memory=0.005,gpu=2.5,currency=USD")
}

func (d *dashboardFlags) apply(options *service.Options) (err error) {
	options.Prices, err = projections.ParsePrices(d.prices)
	if err != nil {
		return fmt.Errorf("--prices: %w", err)
	}
	options.Additions, err = d.read()
	return err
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
