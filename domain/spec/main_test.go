package spec_test

import (
	"cmp"
	"flag"
	"os"
	"testing"
)

// Property tests draw the same cases on every run, unless RAPID_SEED says otherwise.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", cmp.Or(os.Getenv("RAPID_SEED"), "1")); err != nil {
		panic(err)
	}
	m.Run()
}
