//go:build cluster

package chart

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAgesByNamespaceBecomeFlags(t *testing.T) {
	template := []string{"helm", "template", chartFolder, "--set", "image.tag=v1,postgres.existingSecret=database"}
	assert.NotRegexp(t, `--(namespace-)?(retention|trim)`, run(t, "", template...))
	rendered := run(t, "", append(template, "--set",
		"settings.trim=30d,settings.namespaceTrim.ci=1d,settings.namespaceRetention.ci=7d,settings.namespaceRetention.finance=never")...)
	for _, flag := range []string{"--trim=30d", "--namespace-trim=ci=1d", "--namespace-retention=ci=7d,finance=never"} {
		assert.Contains(t, rendered, flag+"\n")
	}
}
