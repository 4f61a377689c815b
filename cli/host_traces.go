package cli

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/wakeline/wakeline/adapters/otlp"
	"github.com/wakeline/wakeline/service"
)

// traceFlags say where runs are sent as traces.
type traceFlags struct {
	endpoint string
	headers  []string
}

func (t *traceFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&t.endpoint, "otlp-endpoint", "", "send each run as a trace to this collector, as in http://collector:4318")
	flags.StringSliceVar(&t.headers, "otlp-headers", nil, "headers for that collector, each as NAME=VALUE")
}

// apply needs the options' policy.
func (t *traceFlags) apply(options *service.Options) error {
	if t.endpoint == "" {
		if len(t.headers) > 0 {
			return errors.New("--otlp-headers needs --otlp-endpoint")
		}
		return nil
	}
	collector, err := otlp.New(t.endpoint, t.headers, service.Version().Version)
	if err != nil {
		return err
	}
	options.Collector, options.Policy.ExportsTraces = collector, true
	return nil
}
