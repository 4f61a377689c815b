package spec

import (
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Successor says what has become of a field that an earlier Argo had. Its zero value says that the field does nothing.
type Successor struct {
	// Name is that of the field, beside the former one, that now holds its value.
	Name string
	// Member is the field of that which is the value. Without one the successor is a list, and the value an item.
	Member string
	// IsExclusive says that the two must not both be given.
	IsExclusive bool
}

// FormerField is one use of such a field in a document.
type FormerField struct {
	Path string
	// Value is as it is written: it may be an alias.
	Value *yaml.Node
	// Successor is the zero value if the field can go, as one without a value can.
	Successor Successor
}

type former struct {
	Successor
	// why is for a field that does nothing.
	why string
}

var (
	unread      = former{why: "Argo does not read it either"}
	podPriority = former{why: "Kubernetes takes a pod's priority from its class, and Argo has dropped the field since 3.7"}
)

// formerFields are all that a manifest could have in some release from Argo 2.12 on, and cannot have in Argo 4.
var formerFields = map[reflect.Type]map[string]former{
	reflect.TypeFor[CronSpec](): {"schedule": {Successor: Successor{Name: "schedules", IsExclusive: true}}},
	reflect.TypeFor[Synchronization](): {
		"mutex": {Successor: Successor{Name: "mutexes"}}, "semaphore": {Successor: Successor{Name: "semaphores"}},
	},
	reflect.TypeFor[WorkflowSpec](): {
		"podPriority":             podPriority,
		"ttlSecondsAfterFinished": {Successor: Successor{Name: "ttlStrategy", Member: "secondsAfterCompletion"}},
	},
	reflect.TypeFor[Template]():    {"priority": podPriority, "arguments": unread, "template": unread, "templateRef": unread},
	reflect.TypeFor[TemplateRef](): {"runtimeResolution": unread},
	reflect.TypeFor[CacheName]():   {"key": unread, "optional": unread},

	reflect.TypeFor[metav1.ObjectMeta]():                  {"clusterName": unread},
	reflect.TypeFor[corev1.PersistentVolumeClaimStatus](): {"resizeStatus": unread},
}

// FormerFields are those that decoding the document into target comes across. One that aliases repeat is given once.
func (d Document) FormerFields(target any) []FormerField {
	reader := decoder{anyCase: true, budget: MaxManifestBytes}
	reader.decode(d.root, reflect.ValueOf(target).Elem(), nil)
	var once []FormerField
	seen := map[*yaml.Node]bool{}
	for _, found := range reader.formerFields {
		if !seen[found.Value] {
			seen[found.Value], once = true, append(once, found)
		}
	}
	return once
}

// Root is the document as it was parsed. It must not be changed.
func (d Document) Root() *yaml.Node { return d.root }

func (d *decoder) formerNamed(owner reflect.Type, key string) (former, bool) {
	for name, was := range formerFields[owner] {
		if name == key || d.anyCase && strings.EqualFold(name, key) {
			return was, true
		}
	}
	return former{}, false
}

func (d *decoder) isFormer(owner reflect.Type, key string) bool {
	_, isFormer := d.formerNamed(owner, key)
	return isFormer
}

// decodeFormer puts a former field's value where it belongs today, so that nothing after decoding knows of it. It comes
// after the struct's other fields.
func (d *decoder) decodeFormer(given entry, into reflect.Value, owner *field.Path) {
	was, _ := d.formerNamed(into.Type(), given.key)
	path, value := owner.Child(given.key), given.value
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	found := FormerField{Path: path.String(), Value: given.value}
	switch {
	case isNull(value), value.Kind == yaml.ScalarNode && value.Value == "":
	case was.Name == "":
		if !asksForNothing(value) {
			d.warnings.addIdle(path, was.why)
		}
	case was.Member == "":
		found.Successor = was.Successor
		d.decodeAsItem(given, was.Successor, into, path)
	default:
		isUsed := d.decodeAsMember(given, was.Successor, into, path)
		if isUsed {
			found.Successor = was.Successor
		}
	}
	d.formerFields = append(d.formerFields, found)
}

func (d *decoder) decodeAsItem(given entry, successor Successor, into reflect.Value, path *field.Path) {
	list := into.FieldByIndex(fieldsOf(into.Type())[successor.Name])
	if successor.IsExclusive && list.Len() > 0 {
		d.faults.add(path, "cannot be given together with %s", successor.Name)
		return
	}
	if !d.allocate(1, list.Type().Elem()) {
		return
	}
	item := reflect.New(list.Type().Elem()).Elem()
	d.decode(given.value, item, path)
	list.Set(reflect.Append(list, item))
	d.warnings.add(path, "is an earlier Argo's spelling, and is read as an item of %s", successor.Name)
}

// decodeAsMember says whether the value counts.
func (d *decoder) decodeAsMember(given entry, successor Successor, into reflect.Value, path *field.Path) bool {
	holder := into.FieldByIndex(fieldsOf(into.Type())[successor.Name])
	if holder.IsNil() {
		holder.Set(reflect.New(holder.Type().Elem()))
	}
	target := holder.Elem().FieldByIndex(fieldsOf(holder.Type().Elem())[successor.Member])
	if !target.IsZero() {
		d.warnings.addIdle(path, successor.Name+"."+successor.Member+" outranks it")
		return false
	}
	d.decode(given.value, target, path)
	d.warnings.add(path, "is an earlier Argo's spelling, and is read as %s.%s", successor.Name, successor.Member)
	return true
}
