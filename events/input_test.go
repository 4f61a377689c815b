package events_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/events"
)

func TestAnInputIsStoredInsideItsEventsPayload(t *testing.T) {
	for _, event := range []string{`{}`, `{"node":"a","items":[{"decidedOn":{}}]}`} {
		for _, input := range []json.RawMessage{nil, []byte(`{"move":"a"}`), []byte(`{"with":{"text":"}\"{\\"}}`)} {
			payload := events.JoinInput([]byte(event), input)
			assert.True(t, json.Valid(payload), string(payload))
			gotEvent, gotInput := events.SplitInput(payload)
			assert.Equal(t, event, string(gotEvent))
			assert.Equal(t, input, gotInput)
		}
	}
}

func TestAPayloadThatIsCutInsideItsInputIsUnreadable(t *testing.T) {
	stored := events.Encoded{Type: "WorkflowResumed", Schema: 1, Payload: []byte(`{"decidedOn":{"move":"\`)}
	assert.IsType(t, events.Unreadable{}, events.Decode(stored))
}
