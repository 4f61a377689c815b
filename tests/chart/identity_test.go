//go:build cluster

package chart

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheMetadataServerIsNamedOnlyOnGKE(t *testing.T) {
	for arguments, count := range map[string]int{
		"--kube-version 1.33.1":             0,
		"--kube-version 1.33.1-gke.1107000": 1,
		`--set serviceAccount.annotations.iam\.gke\.io/gcp-service-account=reader`: 1,
	} {
		template := []string{"helm", "template", chartFolder, "--set", "image.tag=v1,postgres.existingSecret=database"}
		rendered := run(t, "", append(template, strings.Fields(arguments)...)...)
		assert.Equal(t, count, strings.Count(rendered, "GCE_METADATA_HOST"), arguments)
	}
}
