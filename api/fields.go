package api

import (
	"encoding/json"
	"strings"
)

// fields is Argo's `fields` parameter: dotted paths to keep or, after a leading -, to drop. The zero
// value keeps everything.
type fields struct {
	exclude bool
	// paths is nil for no selection. A nil subtree is the whole of its field.
	paths fieldTree
}

type fieldTree map[string]fieldTree

func parseFields(text string) fields {
	if text == "" {
		return fields{}
	}
	text, exclude := strings.CutPrefix(text, "-")
	root := fieldTree{}
	for path := range strings.SplitSeq(text, ",") {
		root.add(strings.SplitN(strings.TrimSpace(path), ".", 32))
	}
	return fields{exclude, root}
}

func (t fieldTree) add(path []string) {
	switch subtree, named := t[path[0]]; {
	case len(path) == 1:
		t[path[0]] = nil
	case !named:
		t[path[0]] = fieldTree{}
		t[path[0]].add(path[1:])
	case subtree != nil:
		subtree.add(path[1:])
	}
}

// under gives the selection within a field, and whether anything of that field is kept.
func (f fields) under(path ...string) (fields, bool) {
	for _, name := range path {
		subtree, named := f.paths[name]
		switch {
		case f.paths == nil:
		case !named:
			return fields{}, f.exclude
		case subtree == nil:
			return fields{}, !f.exclude
		default:
			f.paths = subtree
		}
	}
	return f, true
}

func (f fields) keeps(path ...string) bool {
	_, kept := f.under(path...)
	return kept
}

// apply goes only as deep as the paths do. A path goes through a list to each of its elements.
func (f fields) apply(document json.RawMessage) (json.RawMessage, error) {
	var members map[string]json.RawMessage
	var elements []json.RawMessage
	var err error
	switch {
	case f.paths == nil:
	case json.Unmarshal(document, &members) == nil:
		for name, member := range members {
			if inner, kept := f.under(name); !kept {
				delete(members, name)
			} else if members[name], err = inner.apply(member); err != nil {
				return nil, err
			}
		}
		return json.Marshal(members)
	case json.Unmarshal(document, &elements) == nil:
		for i := range elements {
			if elements[i], err = f.apply(elements[i]); err != nil {
				return nil, err
			}
		}
		return json.Marshal(elements)
	}
	return document, nil
}
