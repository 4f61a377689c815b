package postgres

import (
	"strconv"
	"strings"
)

// filter builds a query from constant clauses. Every value is a bound parameter.
type filter struct {
	sql       strings.Builder
	arguments []any
}

// newFilter takes the name that errors give the query.
func newFilter(name, start string, arguments ...any) *filter {
	f := &filter{arguments: arguments}
	f.sql.WriteString(namePrefix + name + " :many\n" + start)
	return f
}

// add binds one value to each ? of the clause.
func (f *filter) add(clause string, values ...any) {
	for _, value := range values {
		f.arguments = append(f.arguments, value)
		clause = strings.Replace(clause, "?", "$"+strconv.Itoa(len(f.arguments)), 1)
	}
	f.sql.WriteString(" " + clause)
}

func (f *filter) addIf(applies bool, clause string, values ...any) {
	if applies {
		f.add(clause, values...)
	}
}

// addUnion adds one query for each of arms, as a table.
func addUnion[Arm any](f *filter, arms []Arm, add func(Arm)) {
	f.add("(")
	for i, arm := range arms {
		f.addIf(i > 0, "UNION ALL")
		f.add("(")
		add(arm)
		f.add(")")
	}
	f.add(") AS arms")
}

// addOneOf adds nothing for no values, and for one an equality, which alone keeps an index's order.
func addOneOf[Value any](f *filter, column string, values []Value) {
	if len(values) == 1 {
		f.add("AND "+column+" = ?", values[0])
	} else if len(values) > 1 {
		f.add("AND "+column+" = ANY (?)", values)
	}
}
