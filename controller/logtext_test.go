package controller

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// linesAt makes a line for each digit, at that second. A dash is the note of a gap.
func linesAt(seconds string) string {
	var text strings.Builder
	for i, second := range seconds {
		if second == '-' {
			text.WriteString("2030-01-01T00:00:0" + seconds[i+1:i+2] + "Z " + gapNote)
		} else {
			text.WriteString("2030-01-01T00:00:0" + string(second) + "Z the same words\n")
		}
	}
	return text.String()
}

func TestTwoReadsJoinInEitherOrder(t *testing.T) {
	for _, c := range []struct{ one, other, want string }{
		{"123", "", "123"}, {"123", "123", "123"}, {"123", "345", "12345"}, {"1234", "23", "1234"}, {"1234", "34", "1234"},
		{"12", "56", "12-56"}, {"12-56", "567", "12-567"},
	} {
		one, other := logText{lines: []byte(linesAt(c.one))}, logText{lines: []byte(linesAt(c.other))}
		assert.Equal(t, linesAt(c.want), string(one.join(other).lines), "%+v", c)
		assert.Equal(t, linesAt(c.want), string(other.join(one).lines), "%+v", c)
		assert.Equal(t, strings.Contains(c.want, "-"), one.join(other).hasGap(), "%+v", c)
	}
}

func TestALogThatWasCutStaysCut(t *testing.T) {
	cut := logText{lines: []byte(linesAt("1234"))}.last(len(linesAt("12")) + 5)
	stored, err := decompressed(cut.compressed())
	require.NoError(t, err)
	assert.Equal(t, logText{lines: []byte(linesAt("345")), cut: true}, stored.join(logText{lines: []byte(linesAt("45"))}))
	assert.Equal(t, cut, logText{lines: []byte(linesAt("1"))}.join(cut))

	overlong := logText{lines: []byte("2030-01-01T00:00:05Z an overlong line\n")}.last(8)
	assert.Equal(t, overlong, cut.join(overlong))
	stored, err = decompressed(overlong.compressed())
	require.NoError(t, err)
	assert.Equal(t, overlong, stored.join(logText{lines: []byte(linesAt("1"))}), "an earlier read that is saved late")
}

func TestATailHasOnlyWhatTheContainerWrote(t *testing.T) {
	const unfinished = "2030-01-01T00:00:03Z no newline"
	broken := errors.New("connection reset")
	for name, c := range map[string]struct {
		served      string
		ending, err error
		want        string
	}{
		"to its end":          {linesAt("12") + unfinished, io.EOF, nil, linesAt("12") + unfinished},
		"broken off":          {linesAt("12") + "2030-01", broken, broken, linesAt("12")},
		"removed at its end":  {linesAt("12") + "rpc error: code = NotFound desc = no such container", io.EOF, nil, linesAt("12")},
		"a removed container": {"unable to retrieve container logs for containerd://1", io.EOF, ErrNotFound, ""},
		"out of watchers":     {linesAt("1") + "failed to create fsnotify watcher: too many open files", io.EOF, ErrNotFound, linesAt("1")},
	} {
		tail := newLogTail(1000, true, nil)
		err := tail.read(io.NopCloser(io.MultiReader(strings.NewReader(c.served), iotest.ErrReader(c.ending))))
		require.ErrorIs(t, err, c.err, name)
		text, _ := tail.unsaved()
		assert.Equal(t, c.want, string(text.lines), name)
		assert.Equal(t, c.err == nil, tail.sawTheEnd(), name)
	}
}

func TestATailLetsGoOfWhatIsSaved(t *testing.T) {
	tail := newLogTail(1000, true, nil)
	_, _ = tail.Write([]byte(linesAt("12")))
	saved, _ := tail.unsaved()
	_, _ = tail.Write([]byte(linesAt("3")))
	tail.release(saved)

	text, news := tail.unsaved()
	assert.Equal(t, []string{linesAt("23"), linesAt("3")}, []string{string(text.lines), string(news)})
}
