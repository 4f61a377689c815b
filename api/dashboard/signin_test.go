package dashboard

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNextLeadsOnlyInside(t *testing.T) {
	for _, base := range []string{"", "/base"} {
		s := signIn{base: base}
		for _, next := range []string{
			"", "x", "//other.example", "https://other.example/", `/\other.example`, "/%5Cother.example",
			"/\t/other.example", "/%2Fother.example",
			"javascript:alert(1)", "/base/../x", "/base/%2e%2e/x", "/x//y", "///other.example",
		} {
			assert.Equal(t, base+"/", s.inside(next), next)
		}
		assert.Equal(t, base+"/runs/a?b=c%20d", s.inside("/runs/a?b=c%20d"))
		assert.Equal(t, base+"/runs/", s.inside(base+"/runs/"))
	}
}
