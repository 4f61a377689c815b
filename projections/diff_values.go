package projections

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/events"
)

// Change is a value that differs. A side that does not have it is nil. A long one is cut to around where they part.
type Change struct {
	Path string  `json:"path"`
	A    *string `json:"a"`
	B    *string `json:"b"`
}

// values are texts by their paths.
type values map[string]string

func changesOf(a, b values) (changes []Change) {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		left, inA := a[path]
		right, inB := b[path]
		if inA != inB || left != right {
			changes = append(changes, Change{path, excerpt(left, right, inA), excerpt(right, left, inB)})
		}
	}
	return changes
}

func excerpt(text, other string, present bool) *string {
	const longest, lead = 400, 40
	if !present {
		return nil
	}
	shared := 0
	for shared < min(len(text), len(other)) && text[shared] == other[shared] {
		shared++
	}
	if max(len(text), len(other)) > longest && shared > lead {
		text = "…" + text[shared-lead:]
	}
	if len(text) > longest {
		text = text[:longest] + "…"
	}
	return new(strings.ToValidUTF8(text, ""))
}

// DiffJSON compares two values by their JSON. The elements of a list are matched by name if each has its own.
func DiffJSON(a, b any) []Change { return diffTrees("", events.Tree(a), events.Tree(b)) }

func diffTrees(path string, a, b any) (changes []Change) {
	left, right := branchesOf(a), branchesOf(b)
	if left == nil || right == nil {
		return changesOf(leafOf(path, a, b), leafOf(path, b, a))
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(left)), maps.Keys(right))
	slices.SortFunc(keys, byPlace)
	for _, key := range slices.Compact(keys) {
		changes = append(changes, diffTrees(strings.TrimPrefix(path+key, "."), left[key], right[key])...)
	}
	if order, other := sharedNames(a, right), sharedNames(b, left); order != other {
		changes = append(changes, changesOf(values{path + " (order)": order}, values{path + " (order)": other})...)
	}
	return changes
}

// byPlace has [2] before [10].
func byPlace(a, b string) int {
	digits := func(key string) int {
		if strings.Trim(key, "[]0123456789") != "" {
			return 0
		}
		return len(key)
	}
	return cmp.Or(digits(a)-digits(b), strings.Compare(a, b))
}

// leafOf quotes a string only if it could otherwise be taken for the other side's number or boolean.
func leafOf(path string, tree, other any) values {
	text, isText := tree.(string)
	switch _, otherIsText := other.(string); {
	case tree == nil:
		return nil
	case isText && (otherIsText || other == nil):
		return values{path: text}
	}
	return values{path: string(encode(tree))}
}

// branchesOf gives nil for what is neither an object nor a list.
func branchesOf(tree any) (branches map[string]any) {
	switch tree := tree.(type) {
	case map[string]any:
		branches = make(map[string]any, len(tree))
		for key, value := range tree {
			branches["."+key] = value
		}
	case []any:
		branches = make(map[string]any, len(tree))
		for i, name := range namesOf(tree) {
			branches[name] = tree[i]
		}
		for i := 0; len(branches) < len(tree); i++ {
			branches[fmt.Sprintf("[%d]", i)] = tree[i]
		}
	}
	return branches
}

// namesOf gives nil unless each element has a name of its own.
func namesOf(list []any) (names []string) {
	seen := map[string]bool{}
	for _, element := range list {
		object, _ := element.(map[string]any)
		name, _ := object["name"].(string)
		if name == "" || seen[name] {
			return nil
		}
		names, seen[name] = append(names, "["+name+"]"), true
	}
	return names
}

// sharedNames are those of a list that the other side has too, in order.
func sharedNames(tree any, other map[string]any) string {
	list, _ := tree.([]any)
	return strings.Join(slices.DeleteFunc(namesOf(list), func(name string) bool { return other[name] == nil }), "")
}
