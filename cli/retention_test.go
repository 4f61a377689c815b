package cli

import (
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/retention"
	"github.com/wakeline/wakeline/service"
)

func parseRetention(arguments ...string) (parsed service.Retention, _ error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	addRetentionFlags(flags, &parsed)
	err := flags.Parse(arguments)
	return parsed, err
}

func TestRetentionAndTrimAreSetApart(t *testing.T) {
	parsed, err := parseRetention("--retention=2d", "--namespace-retention=ci=1h,finance=never", "--namespace-retention=a=0")
	require.NoError(t, err)
	assert.Equal(t, service.Retention{Purge: retention.Ages{
		Default: 48 * time.Hour, ByNamespace: map[string]time.Duration{"ci": time.Hour, "finance": 0, "a": 0},
	}}, parsed)
	assert.Equal(t, time.Hour, parsed.Purge.Shortest())
	assert.Zero(t, parsed.Trim.Shortest())

	for value, want := range map[string]string{
		"7d": `"7d" is not NAMESPACE=AGE`, "CI=7d": `"CI" is not the name of a namespace`,
		"ci=7d,ci=8d": "namespace ci is named twice", "ci=week": "the age of ci: it is not a duration", "ci=": "the age of ci",
	} {
		_, err := parseRetention("--namespace-trim=" + value)
		assert.ErrorContains(t, err, want)
	}
}
