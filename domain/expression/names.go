package expression

import (
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// namespace is one level of dotted names, in the only form that expr-lang can index freely.
type namespace map[string]any

// put drops a variable whose name is also the prefix of others, as Argo does.
func (n namespace) put(name string, value any) {
	parent, last := n.parentOf(name)
	if _, hasMembers := parent[last].(namespace); !hasMembers {
		parent[last] = value
	}
}

func (n namespace) parentOf(name string) (namespace, string) {
	first, rest, nested := strings.Cut(name, ".")
	if !nested {
		return n, name
	}
	child, exists := n[first].(namespace)
	if !exists {
		child = namespace{}
		n[first] = child
	}
	// The key of a label or an annotation is one name, dots and all.
	if first == "labels" || first == "annotations" {
		return child, rest
	}
	return child.parentOf(rest)
}

// asMaps gives ordinary maps, which are all that functions such as sprig.dig look into.
func (n namespace) asMaps() map[string]any {
	for name, member := range n {
		if child, hasMembers := member.(namespace); hasMembers {
			n[name] = child.asMaps()
		}
	}
	return n
}

// openRoots may have no member yet, which `?.` can ask about.
var openRoots = []string{"steps", "tasks", "inputs", wholeEnvironment}

// checkRoots refuses a name that means nothing here. As nil it would give a wrong answer, to an expression that may be
// meant for another program.
func (n namespace) checkRoots(variables []string) error {
	for _, name := range variables {
		root, _, _ := strings.Cut(name, ".")
		if _, known := n[root]; !known && !slices.Contains(openRoots, root) {
			return fmt.Errorf("unknown name %s", root)
		}
	}
	return nil
}

// wholeEnvironment is expr-lang's name for the map of all variables.
const wholeEnvironment = "$env"

// nameCollector finds the longest constant names. ast.Walk meets children first, so `a.b` extends `a`.
type nameCollector struct {
	names    []string
	position map[ast.Node]int
	declared []string
}

func namesIn(root ast.Node) []string {
	c := &nameCollector{position: map[ast.Node]int{}}
	ast.Walk(&root, c)
	return slices.DeleteFunc(c.names, func(name string) bool {
		return slices.ContainsFunc(c.declared, func(local string) bool { return Covers(local, name) })
	})
}

func (c *nameCollector) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		c.position[n] = len(c.names)
		c.names = append(c.names, n.Value)
	case *ast.VariableDeclaratorNode:
		c.declared = append(c.declared, n.Name)
	case *ast.MemberNode:
		at, extends := c.position[n.Node]
		if property, constant := n.Property.(*ast.StringNode); extends && constant {
			c.names[at] = strings.TrimPrefix(c.names[at]+"."+property.Value, wholeEnvironment+".")
			c.position[n] = at
		}
	}
}

// joinLabelKeys turns workflow.labels.app['io/name'], which is how Argo splits a key, into workflow.labels['app.io/name'].
type joinLabelKeys struct{}

func (joinLabelKeys) Visit(node *ast.Node) {
	outer, rest, isMember := constantMember(*node)
	if !isMember {
		return
	}
	inner, key, isMember := constantMember(outer.Node)
	if !isMember {
		return
	}
	group, name, isMember := constantMember(inner.Node)
	if !isMember || name != "labels" && name != "annotations" {
		return
	}
	owner, isName := group.Node.(*ast.IdentifierNode)
	if isName && (owner.Value == "workflow" || owner.Value == "cronworkflow") {
		outer.Node, outer.Property = group, &ast.StringNode{Value: key + "." + rest}
	}
}

// constantMember reads a.b or a['b'].
func constantMember(node ast.Node) (member *ast.MemberNode, name string, isMember bool) {
	member, isMember = node.(*ast.MemberNode)
	if !isMember {
		return nil, "", false
	}
	property, isConstant := member.Property.(*ast.StringNode)
	if !isConstant {
		return nil, "", false
	}
	return member, property.Value, true
}
