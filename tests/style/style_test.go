// Package style_test holds the project's Go source to the rules that no linter has. It only parses, so it is quick.
package style_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheSourceIsPlain(t *testing.T) {
	files, err := readProject("../..")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, found := range check(files) {
		t.Errorf("%s:%d: %s", found.path, found.line, found.problem)
	}
}

func TestEachRuleTellsPackedFromPlain(t *testing.T) {
	body := func(statements string) string { return "func save() error\nfunc f() {\n" + statements + "\n}" }
	methods := func(count int) string { return strings.Repeat("func (s *State[T]) m() {}\n", count) }
	wide := body("_ = " + strings.Repeat("a + ", 40) + "a")
	tests := map[string]struct{ path, source, want string }{
		"an assignment":          {"a.go", body("if a = 1; b {}"), "header"},
		"an addition":            {"a.go", body("if b {} else if a += 1; b {}"), "header"},
		"an increment":           {"a.go", body("switch a++; {}"), "header"},
		"a send":                 {"a.go", body("switch c <- 1; a.(type) {}"), "header"},
		"a bare call, in a test": {"a_test.go", body("if delete(m, k); b {}"), "header"},
		"a declaration":          {"a.go", body("if err := save(); err != nil {}"), ""},
		"cmp.Or over actions":    {"a.go", body("_ = cmp.Or(save(), save())"), "cmp.Or"},
		"cmp.Or after an error":  {"a.go", body("_ = cmp.Or(readErr, file.Close())"), "cmp.Or"},
		"cmp.Or with a default":  {"a.go", body(`_ = cmp.Or(save(), err, errors.New("none"))`), ""},
		"cmp.Or for an order":    {"a.go", body("_ = cmp.Or(cmp.Compare(a, b), c.Compare(d))"), ""},
		"a wide line":            {"a.go", wide, "columns"},
		"a wide line in a test":  {"a_test.go", wide, ""},
		"a long string":          {"a.go", body(`_ = "` + strings.Repeat("a", 150) + `"`), ""},
		"too many methods":       {"a.go", methods(maxMethods + 1), "State has 66 methods"},
		"just enough methods":    {"a.go", methods(maxMethods), ""},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			file, err := parse(test.path, "package a\n"+test.source)
			require.NoError(t, err)
			found := check([]*sourceFile{file})
			if test.want == "" {
				assert.Empty(t, found)
				return
			}
			require.Len(t, found, 1)
			assert.Contains(t, found[0].problem, test.want)
		})
	}
}
