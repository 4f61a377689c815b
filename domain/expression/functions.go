package expression

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/expr-lang/expr/builtin"
)

// functions are Argo's additions to expr-lang, beside sprig.
var functions = map[string]any{
	"asInt":    builtin.Int,
	"asFloat":  builtin.Float,
	"jsonpath": queryJSON,
	"toJson": func(value any) (string, error) {
		encoded, err := json.Marshal(value)
		return string(encoded), err
	},
}

func checkFunction(name string) error {
	member, isSprig := strings.CutPrefix(name, "sprig.")
	switch {
	case name == "sprig":
		return fmt.Errorf("name a function of sprig directly, as in sprig.trim(text)")
	case !isSprig:
		return nil
	case refusedSprig[member] != "":
		return fmt.Errorf("%s is not available: %s", name, refusedSprig[member])
	case sprigFunctions[member] == nil:
		return fmt.Errorf("sprig has no function %q", member)
	}
	return nil
}

func (s *Scope) function(name string) any {
	if member, isSprig := strings.CutPrefix(name, "sprig."); isSprig {
		return s.sprigFunction(member)
	}
	return functions[name]
}

func (s *Scope) now() time.Time { return s.Now }
