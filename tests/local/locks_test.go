package local

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheLocksExampleBuildsOnce(t *testing.T) {
	assert.Contains(t, newMachine(t).run("run", examples+"locks.yaml"), "builds: 1")
}
