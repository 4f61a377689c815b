//go:build cluster

package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/events"
)

func TestAnObjectShowsItsWarnings(t *testing.T) {
	b := setUpBridge(t)
	const idle = "suspend: {duration: '0'}, schedulerName: a"
	const warning = "spec.templates[0].schedulerName: does nothing: a suspend template runs no pod"
	b.apply(onePod("idle", "", idle), asKind(templates, onePod("idle", "", idle)), cronOf("never", "0 0 31 2 *"))
	assert.Equal(t, warning, b.awaitPhase("idle", events.Succeeded).condition("SpecWarning"))
	assert.Contains(t, b.awaitCondition(crons, "never", "SpecWarning"), "names no day that exists")
	assert.Equal(t, warning, b.awaitMirrored(templates, "idle").Metadata.Annotations["wakeline.io/warning"])

	b.apply(asKind(templates, brief("idle", "")))
	b.await(templates, "idle", "has lost its warning", func(m mirror) bool {
		return m.Metadata.Annotations["wakeline.io/warning"]+m.condition("SpecWarning") == ""
	})
}
