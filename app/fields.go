package app

import (
	"encoding/json"
	"strconv"
	"strings"
)

// Fields is Argo's `fields` parameter: dotted paths to keep or, after a leading -, to drop. The zero value keeps
// everything.
type Fields struct {
	exclude bool
	// paths is nil for no selection. A nil subtree is the whole of its field.
	paths fieldTree
	// key is the same only for selections that are.
	key string
}

type fieldTree map[string]fieldTree

// ParseFields takes any text.
func ParseFields(text string) Fields {
	if text == "" {
		return Fields{}
	}
	list, exclude := strings.CutPrefix(text, "-")
	root := fieldTree{}
	for dotted := range strings.SplitSeq(list, ",") {
		root.add(strings.SplitN(strings.TrimSpace(dotted), ".", 32))
	}
	return Fields{exclude, root, strconv.Quote(text)}
}

func (t fieldTree) add(names []string) {
	subtree, named := t[names[0]]
	switch {
	case len(names) == 1:
		t[names[0]] = nil
	case !named:
		t[names[0]] = fieldTree{}
		t[names[0]].add(names[1:])
	case subtree != nil:
		subtree.add(names[1:])
	}
}

// under gives the selection within a field, and whether anything of that field is kept.
func (f Fields) under(names ...string) (Fields, bool) {
	for _, name := range names {
		subtree, named := f.paths[name]
		switch {
		case f.paths == nil:
		case !named:
			return Fields{}, f.exclude
		case subtree == nil:
			return Fields{}, !f.exclude
		default:
			f.paths, f.key = subtree, f.key+"."+name
		}
	}
	return f, true
}

func (f Fields) keeps(names ...string) bool {
	_, kept := f.under(names...)
	return kept
}

func (f Fields) encode(object Object) (json.RawMessage, error) {
	encoded, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return f.apply(encoded)
}

// apply goes only as deep as the paths do. A path goes through a list to each of its elements.
func (f Fields) apply(document json.RawMessage) (json.RawMessage, error) {
	if f.paths == nil {
		return document, nil
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(document, &members); err == nil {
		return f.applyToMembers(members)
	}
	var elements []json.RawMessage
	if err := json.Unmarshal(document, &elements); err == nil {
		return f.applyToElements(elements)
	}
	return document, nil
}

func (f Fields) applyToMembers(members map[string]json.RawMessage) (_ json.RawMessage, err error) {
	for name, member := range members {
		inner, kept := f.under(name)
		if !kept {
			delete(members, name)
			continue
		}
		members[name], err = inner.apply(member)
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(members)
}

func (f Fields) applyToElements(elements []json.RawMessage) (_ json.RawMessage, err error) {
	for i, element := range elements {
		elements[i], err = f.apply(element)
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(elements)
}
