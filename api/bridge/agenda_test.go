package bridge

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTheEchoOfAWriteIsPassedOver(t *testing.T) {
	for heard, passes := range map[string]int{"7": 0, "8": 1} {
		for _, duringThePass := range []bool{true, false} {
			a, left := newAgenda(), outcome{standing: standing{resourceVersion: "7"}}
			a.Add(key{name: "job"})
			k, _ := a.begin()
			if duringThePass {
				a.hear(k, heard)
			}
			a.end(k, left, nil)
			if !duringThePass {
				a.hear(k, heard)
			}
			assert.Equal(t, passes, a.Len())
			assert.False(t, a.needs(k, left.standing))
			assert.True(t, a.needs(k, standing{resourceVersion: "7", version: 1}))
			a.ShutDown()
		}
	}
}
