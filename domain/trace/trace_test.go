package trace_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/domain/trace"
	"github.com/wakeline/wakeline/events"
)

const (
	uid           = "0a1b2c3d-0000-4000-8000-00000000000f"
	theirs, above = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
)

func TestWhatAStepIsTold(t *testing.T) {
	sampled, unsampled := events.Trace{ID: theirs, Parent: above, Sampled: true}, events.Trace{ID: theirs, Parent: above}
	own := trace.Run{UID: uid}.SpanID("a")
	for _, c := range []struct {
		given        events.Trace
		hasCollector bool
		want         string
	}{
		{events.Trace{}, false, ""},
		{events.Trace{}, true, "00-0a1b2c3d00004000800000000000000f-" + own + "-01"},
		{sampled, true, "00-" + theirs + "-" + own + "-01"},
		{sampled, false, "00-" + theirs + "-" + above + "-01"},
		{unsampled, true, "00-" + theirs + "-" + above + "-00"},
	} {
		run := trace.Run{Trace: trace.Admit(c.given, c.hasCollector), UID: uid}
		assert.Equal(t, c.want, run.Variables("a")["TRACEPARENT"], "%+v", c)
	}
}

// Pods that outlive an upgrade have been told these.
func TestIDsNeverChange(t *testing.T) {
	assert.Equal(t, "3c51b0b6d90639a6", trace.Run{UID: uid, Retries: 1}.SpanID("a"))
}
