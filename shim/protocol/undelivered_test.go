package protocol_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/shim/protocol"
)

func TestAnUndeliveredLineCountsOnlyForItsOwnPod(t *testing.T) {
	line := "2030-01-02T03:04:05Z " + protocol.UndeliveredLine("etl-1", errors.New("no route\nto host")) + "\r\n"

	cause, found := protocol.ParseUndelivered("etl-1", line)
	assert.True(t, found)
	assert.Equal(t, "no route to host", cause)

	_, found = protocol.ParseUndelivered("etl-2", line)
	assert.False(t, found)
}
