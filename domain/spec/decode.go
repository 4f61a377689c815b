package spec

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

// Decode fills target, a pointer, by the fields' JSON names. Unlike a library's decoder it goes on
// after a fault, and it lets the field's type say what an unquoted scalar is: 1.10 stays "1.10".
func (d Document) Decode(target any) Faults {
	return d.decodeWith(decoder{}, target)
}

// DecodeManifest is Decode for what was written for Argo, whose server reads a field's name in any case.
func (d Document) DecodeManifest(target any) Faults {
	return d.decodeWith(decoder{anyCase: true}, target)
}

func (d Document) decodeWith(decoder decoder, target any) Faults {
	decoder.budget = MaxManifestBytes
	decoder.decode(d.root, reflect.ValueOf(target).Elem(), nil)
	return append(decoder.faults, decoder.warnings...).capped()
}

// DecodeJSON reads JSON text as Decode does.
func DecodeJSON(text []byte, target any) Faults {
	document, err := ReadJSON(text)
	if err != nil {
		return Faults{{Message: err.Error()}}
	}
	return document.Decode(target)
}

type decoder struct {
	faults   Faults
	warnings warnings
	// anyCase reads a field whose name is in another case, and dropsUnknown leaves out one that is unknown. Both warn.
	anyCase, dropsUnknown bool
	// budget is the bytes that may still be read. An alias pays again each time that it is followed.
	budget int
	depth  int
	// allocated counts the structs that have been made, since an empty one is far larger than its text.
	allocated int
	// fractionsAsText keeps their spelling through a merge. No field of a pod is a fraction.
	fractionsAsText bool
	formerFields    []FormerField
}

// enter follows an alias and charges for the node. It gives nil once a limit is passed; otherwise the
// caller must leave.
func (d *decoder) enter(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if d.budget < 0 {
		return nil
	}
	d.budget -= len(node.Value) + 2
	switch {
	case d.budget < 0:
		d.faults = Faults{{Message: "the manifest is over 8 MiB, counting what its YAML aliases expand to"}}
	case d.depth >= maxNesting:
		d.faults, d.budget = Faults{{Message: errTooDeep.Error()}}, -1
	default:
		d.depth++
		return node
	}
	return nil
}

func (d *decoder) leave() { d.depth-- }

// allocate reports whether there is room for that many values of a type.
func (d *decoder) allocate(count int, of reflect.Type) bool {
	d.allocated += count * int(of.Size())
	if d.allocated > maxDecodedBytes {
		d.faults, d.budget = Faults{{Message: "the manifest has too many objects: they would take over 128 MiB of memory"}}, -1
	}
	return d.budget >= 0
}

func (d *decoder) decode(node *yaml.Node, into reflect.Value, path *field.Path) {
	node = d.enter(node)
	if node == nil {
		return
	}
	defer d.leave()
	if isNull(node) && into.Type() != reflect.TypeFor[Item]() {
		return
	}
	if into.Kind() == reflect.Pointer {
		if !d.allocate(1, into.Type().Elem()) {
			return
		}
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch target := into.Addr().Interface().(type) {
	case *ServerOwned:
	case *Document:
		*target = Document{node}
	case *Unsupported:
		if !asksForNothing(node) {
			d.faults.add(path, "not supported by Wakeline")
		}
	case *RefusedStore:
		if !asksForNothing(node) {
			d.faults.addRefusedStore(path)
		}
	case *Idle:
		if !asksForNothing(node) {
			d.warnings.addIdle(path, "Argo does not read it either")
		}
	case json.Unmarshaler:
		if err := target.UnmarshalJSON([]byte(compactJSON(d.plain(node, path)))); err != nil {
			d.unreadable(node, path, "a valid "+strings.ToLower(into.Type().Name()))
		}
	default:
		d.decodeByKind(node, into, path)
	}
}

func asksForNothing(node *yaml.Node) bool {
	if node.Kind == yaml.SequenceNode {
		return len(node.Content) == 0
	}
	return node.Kind == yaml.ScalarNode && (node.Value == "" || node.Value == "false")
}

func (d *decoder) decodeByKind(node *yaml.Node, into reflect.Value, path *field.Path) {
	switch kind := into.Kind(); {
	case (kind == reflect.Struct || kind == reflect.Map) && node.Kind != yaml.MappingNode:
		d.unreadable(node, path, "a map of fields")
	case kind == reflect.Struct:
		d.decodeStruct(node, into, path)
	case kind == reflect.Map:
		d.decodeMap(node, into, path)
	case into.Type() == reflect.TypeFor[[]byte]():
		if json.Unmarshal([]byte(compactJSON(node.Value)), into.Addr().Interface()) != nil {
			d.faults.add(path, "is not base64")
		}
	case kind == reflect.Slice:
		if node.Kind != yaml.SequenceNode {
			d.unreadable(node, path, "a list")
			return
		}
		if !d.allocate(len(node.Content), into.Type().Elem()) {
			return
		}
		into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
		for i, element := range node.Content {
			d.decode(element, into.Index(i), path.Index(i))
		}
	default:
		d.decodeScalar(node, into, path)
	}
}

func (d *decoder) decodeScalar(node *yaml.Node, into reflect.Value, path *field.Path) {
	unquoted := &yaml.Node{Kind: node.Kind, Value: node.Value}
	switch {
	case into.Kind() == reflect.String && node.Kind == yaml.ScalarNode:
		into.SetString(node.Value)
	case into.Kind() == reflect.String:
		d.unreadable(node, path, "text; put quotes around JSON, and around a value that starts with {{")
	case into.Kind() == reflect.Bool:
		if node.Value == "" || unquoted.Decode(into.Addr().Interface()) != nil {
			d.unreadable(node, path, "true or false")
		}
	case into.Kind() == reflect.Float64:
		if !json.Valid([]byte(node.Value)) || unquoted.Decode(into.Addr().Interface()) != nil {
			d.unreadable(node, path, "a number")
		}
	case unquoted.ShortTag() != "!!int" || unquoted.Decode(into.Addr().Interface()) != nil:
		d.unreadable(node, path, "a whole number")
	}
}

func (d *decoder) unreadable(node *yaml.Node, path *field.Path, expected string) {
	switch node.Kind {
	case yaml.MappingNode:
		d.faults.add(path, "is a map, not %s", expected)
	case yaml.SequenceNode:
		d.faults.add(path, "is a list, not %s", expected)
	default:
		count := len(d.faults)
		d.faults.add(path, "%q is not %s", expression.Abbreviate(node.Value), expected)
		if len(d.faults) > count {
			d.faults[count].value = node.Value
		}
	}
}

func (d *decoder) decodeStruct(node *yaml.Node, into reflect.Value, path *field.Path) {
	fields := fieldsOf(into.Type())
	entries := d.entries(node, path)
	var formers []entry
	for _, entry := range entries {
		index, known := fields[entry.key]
		switch {
		case known:
			d.decode(entry.value, into.FieldByIndex(index), path.Child(entry.key))
		case d.isFormer(into.Type(), entry.key):
			formers = append(formers, entry)
		case len(d.faults) <= maxFaults:
			d.decodeMisnamed(entry, entries, into, path)
		}
	}
	for _, entry := range formers {
		d.decodeFormer(entry, into, path)
	}
}

// decodeMisnamed takes one of a struct's entries whose key is not the name of a field.
func (d *decoder) decodeMisnamed(given entry, all []entry, into reflect.Value, owner *field.Path) {
	fields, path := fieldsOf(into.Type()), owner.Child(expression.Abbreviate(given.key))
	names := slices.Sorted(maps.Keys(fields))
	place := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, given.key) })
	switch {
	case place >= 0 && d.anyCase:
		name := names[place]
		target := into.FieldByIndex(fields[name])
		// The fields of two spellings of a struct add up. Of anything else, one would be lost.
		isRespelling := func(other entry) bool { return other.key != given.key && strings.EqualFold(other.key, name) }
		if target.Kind() != reflect.Struct && slices.ContainsFunc(all, isRespelling) {
			d.faults.add(path, "is given twice, as %q is the same field", name)
			return
		}
		d.warnings.add(path, "is read as %q", name)
		d.decode(given.value, target, owner.Child(name))
	case !d.dropsUnknown:
		d.faults.add(path, "unknown field%s", suggest(given.key, names))
	case len(d.warnings) <= maxFaults:
		d.warnings.addIdle(path, "unknown field"+suggest(given.key, names))
	}
}

func (d *decoder) decodeMap(node *yaml.Node, into reflect.Value, path *field.Path) {
	into.Set(reflect.MakeMap(into.Type()))
	for _, entry := range d.entries(node, path) {
		value := reflect.New(into.Type().Elem()).Elem()
		d.decode(entry.value, value, path.Key(entry.key))
		into.SetMapIndex(reflect.ValueOf(entry.key).Convert(into.Type().Key()), value)
	}
}

type entry struct {
	key   string
	value *yaml.Node
}

// entries lists a map's own keys, and then those that it merges in with <<.
func (d *decoder) entries(node *yaml.Node, path *field.Path) []entry {
	var entries []entry
	var merged []*yaml.Node
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := d.enter(pair[0]), pair[1]
		if key == nil {
			return nil
		}
		d.leave()
		switch {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case key.Kind != yaml.ScalarNode:
			d.faults.add(path, "has a key that is not text; put quotes around a value that starts with {{")
		case seen[key.Value]:
			d.faults.add(path.Child(key.Value), "is given twice")
		default:
			seen[key.Value] = true
			entries = append(entries, entry{key.Value, value})
		}
	}
	for _, source := range merged {
		for _, inherited := range d.mergedEntries(source, path) {
			if !seen[inherited.key] {
				seen[inherited.key] = true
				entries = append(entries, inherited)
			}
		}
	}
	return entries
}

func (d *decoder) mergedEntries(source *yaml.Node, path *field.Path) []entry {
	source = d.enter(source)
	if source == nil {
		return nil
	}
	defer d.leave()
	if source.Kind != yaml.MappingNode {
		d.unreadable(source, path.Child("<<"), "a map of fields")
		return nil
	}
	return d.entries(source, path)
}

// plain gives a node of no fixed shape, such as a loop's item, as a value that encodes to JSON.
func (d *decoder) plain(node *yaml.Node, path *field.Path) any {
	node = d.enter(node)
	if node == nil {
		return nil
	}
	defer d.leave()
	switch node.Kind {
	case yaml.MappingNode:
		members := map[string]any{}
		for _, entry := range d.entries(node, path) {
			members[entry.key] = d.plain(entry.value, path)
		}
		return members
	case yaml.SequenceNode:
		elements := make([]any, len(node.Content))
		for i, element := range node.Content {
			elements[i] = d.plain(element, path)
		}
		return elements
	}
	switch tag := node.ShortTag(); {
	case tag == "!!null":
		return nil
	case tag == "!!bool":
		return strings.EqualFold(node.Value, "true")
	case (tag == "!!int" || tag == "!!float" && !d.fractionsAsText) && json.Valid([]byte(node.Value)):
		return json.RawMessage(node.Value)
	}
	return node.Value
}

var fieldCache sync.Map

// fieldsOf maps the JSON names of a struct's fields, embedded ones included, to their indexes.
func fieldsOf(structType reflect.Type) map[string][]int {
	if cached, found := fieldCache.Load(structType); found {
		return cached.(map[string][]int)
	}
	fields := map[string][]int{}
	for member := range structType.Fields() {
		name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
		if member.Anonymous && name == "" {
			for inner, index := range fieldsOf(member.Type) {
				fields[inner] = slices.Concat(member.Index, index)
			}
		} else if name != "" && name != "-" {
			fields[name] = member.Index
		}
	}
	fieldCache.Store(structType, fields)
	return fields
}
