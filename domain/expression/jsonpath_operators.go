package expression

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/expr-lang/expr/vm/runtime"
)

func constantTerm(value any) filterTerm {
	return func(_, _ any) (any, error) { return value, nil }
}

func negateTerm(term filterTerm) filterTerm {
	return func(root, current any) (any, error) {
		value, err := term(root, current)
		return !isTruthy(value), err
	}
}

func combineTerms(operator string, left, right filterTerm, cost *meter) filterTerm {
	return func(root, current any) (any, error) {
		a, leftErr := left(root, current)
		b, rightErr := right(root, current)
		switch {
		case operator == "||" && (leftErr == nil && isTruthy(a) || rightErr == nil && isTruthy(b)):
			return true, nil
		case leftErr != nil:
			return nil, leftErr
		case rightErr != nil:
			return nil, rightErr
		}
		cost.chargeRead(weigh(a) + weigh(b))
		return applyOperator(operator, a, b, cost)
	}
}

// isTruthy is false of null, false, 0 and what is empty.
func isTruthy(value any) bool {
	switch reflected := reflect.ValueOf(value); reflected.Kind() {
	case reflect.Invalid:
		return false
	case reflect.Slice, reflect.Map:
		return reflected.Len() > 0
	default:
		return !reflected.IsZero()
	}
}

func applyOperator(operator string, a, b any, cost *meter) (any, error) {
	switch operator {
	case "||":
		return isTruthy(a) || isTruthy(b), nil
	case "&&":
		return isTruthy(a) && isTruthy(b), nil
	case "==", "!=":
		return runtime.Equal(a, b) == (operator == "=="), nil
	case "in", "not in":
		return isAmong(a, b) == (operator == "in"), nil
	case "=~":
		return cost.matches(fmt.Sprint(a), fmt.Sprint(b))
	}
	_, aIsText := a.(string)
	_, bIsText := b.(string)
	if compare := comparisons[operator]; compare != nil && (aIsText && bIsText || isNumber(a) && isNumber(b)) {
		return compare(a, b), nil
	}
	if !isNumber(a) || !isNumber(b) {
		return nil, fmt.Errorf("%s needs two numbers", operator)
	}
	return arithmetic[operator](runtime.ToFloat64(a), runtime.ToFloat64(b)), nil
}

var comparisons = map[string]func(a, b any) bool{
	"<": runtime.Less, "<=": runtime.LessOrEqual, ">": runtime.More, ">=": runtime.MoreOrEqual,
}

var arithmetic = map[string]func(a, b float64) float64{
	"+":  func(a, b float64) float64 { return a + b },
	"-":  func(a, b float64) float64 { return a - b },
	"*":  func(a, b float64) float64 { return a * b },
	"/":  func(a, b float64) float64 { return a / b },
	"%":  math.Mod,
	"**": math.Pow,
}

func isNumber(value any) bool {
	reflected := reflect.ValueOf(value)
	return reflected.CanInt() || reflected.CanFloat()
}

// isAmong looks through a list, or a map's values.
func isAmong(value, collection any) bool {
	members, _ := collection.([]any)
	if object, isObject := collection.(map[string]any); isObject {
		members = slices.Collect(maps.Values(object))
	}
	return slices.ContainsFunc(members, func(member any) bool { return runtime.Equal(value, member) })
}
