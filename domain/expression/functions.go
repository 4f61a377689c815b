package expression

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/builtin"
)

// functions are Argo's additions to expr-lang, beside sprig. Each is made for one evaluation, which it may charge.
var functions = map[string]func(*meter) any{
	"asInt":    func(*meter) any { return builtin.Int },
	"asFloat":  func(*meter) any { return builtin.Float },
	"jsonpath": func(cost *meter) any { return cost.queryJSON },
	"toJson":   func(*meter) any { return toJSON },
}

// Functions names those that Wakeline adds to expr-lang, and those of sprig.
func Functions() (own, sprig []string) {
	return slices.Sorted(maps.Keys(functions)), slices.Clone(allowedSprig)
}

func toJSON(value any) (string, error) {
	encoded, err := json.Marshal(value)
	return string(encoded), err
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
	case !slices.Contains(allowedSprig, member):
		return fmt.Errorf("sprig has no function %q", member)
	}
	return nil
}

func (s *Scope) function(name string, cost *meter) any {
	if member, isSprig := strings.CutPrefix(name, "sprig."); isSprig {
		return s.sprigFunction(member)
	}
	return functions[name](cost)
}
