package web

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/wakeline/wakeline/domain/spec"
)

func TestAUsersTextStaysTextInAWarningHeader(t *testing.T) {
	headers := warningHeaders(spec.Faults{{Path: "a[\r\nSet-Cookie: b\x00\x1b\xff]", Message: `"c", 299 - "d\" é`}})
	parsed, errs := utilnet.ParseWarningHeaders(headers)
	require.Empty(t, errs)
	assert.Equal(t, []utilnet.WarningHeader{{Code: 299, Agent: "-", Text: "a[  Set-Cookie: b  \ufffd]: " + `"c", 299 - "d\" é`}}, parsed)
}

func TestWarningHeadersAreBounded(t *testing.T) {
	for _, message := range []string{"a", strings.Repeat(`"`, 10_000), "a" + strings.Repeat("é", 10_000)} {
		headers := warningHeaders(slices.Repeat(spec.Faults{{Message: message}}, 200))
		assert.Less(t, len(strings.Join(headers, "\r\nWarning: ")), 3<<10)
		parsed, errs := utilnet.ParseWarningHeaders(headers)
		require.Empty(t, errs)
		assert.Equal(t, message[:1], parsed[0].Text[:1])
		assert.Regexp(t, `^and 1?\d+ more`, parsed[len(parsed)-1].Text)
	}
}
