package app

import (
	"bytes"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWatchesShareOnlyASmallAndRecentAnswerOfTheSameVersion(t *testing.T) {
	first := answerKey{uid: "a", fields: "status", version: 3}
	small := shown{json: []byte("{}")}
	for name, c := range map[string]struct {
		answer    shown
		next      answerKey
		after     time.Duration
		encodings int
	}{
		"the same":        {small, first, 0, 1},
		"a later version": {small, answerKey{uid: "a", fields: "status", version: 4}, 0, 2},
		"other fields":    {small, answerKey{uid: "a", fields: "spec", version: 3}, 0, 2},
		"another era":     {small, answerKey{uid: "a", fields: "status", version: 3, era: 1}, 0, 2},
		"too old":         {small, first, listLifetime, 2},
		"too long":        {shown{json: bytes.Repeat([]byte(" "), longestKeptAnswer)}, first, 0, 2},
		"counted":         {shown{release: func() {}}, first, 0, 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			answers, encodings := newSharedAnswers(), 0
			for _, key := range []answerKey{first, c.next} {
				got, err := answers.get(key, func() (shown, error) { encodings++; return c.answer, nil })
				require.NoError(t, err)
				assert.Equal(t, c.answer.json, got.json, name)
				time.Sleep(c.after)
			}
			assert.Equal(t, c.encodings, encodings, name)
		})
	}
}
