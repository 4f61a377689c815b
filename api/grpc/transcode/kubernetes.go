package transcode

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	kubernetesPrefix = "k8s."
	kubernetesTime   = kubernetesPrefix + "Time"
)

// kubernetesTypes are those that the tables name.
var kubernetesTypes = []any{
	corev1.Affinity{}, corev1.ConfigMapKeySelector{}, corev1.Container{}, corev1.Event{}, corev1.HostAlias{},
	corev1.LocalObjectReference{}, corev1.ObjectReference{}, corev1.PersistentVolumeClaim{}, corev1.PodDNSConfig{},
	corev1.PodLogOptions{}, corev1.PodResourceClaim{}, corev1.PodSecurityContext{}, corev1.ResourceRequirements{},
	corev1.SecretKeySelector{}, corev1.Toleration{}, corev1.Volume{}, corev1.VolumeMount{},
	metav1.CreateOptions{}, metav1.DeleteOptions{}, metav1.GetOptions{}, metav1.LabelSelector{}, metav1.ListMeta{},
	metav1.ListOptions{}, metav1.ObjectMeta{}, metav1.OwnerReference{}, metav1.Time{},
	policyv1.PodDisruptionBudgetSpec{}, intstr.IntOrString{},
}

// kubernetesScalar is a type that reads and writes both forms by itself. A struct is not left to its own methods, since
// they pass over an unknown field in silence, and allocate without a limit.
type kubernetesScalar interface {
	json.Marshaler
	json.Unmarshaler
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// kubernetesMessages are made from the types' tags.
type kubernetesMessages map[reflect.Type]*Message

func (k kubernetesMessages) named(name string) *Message {
	for _, value := range kubernetesTypes {
		if of := reflect.TypeOf(value); of.Name() == name {
			return k.of(of)
		}
	}
	panic(fmt.Sprintf("%s is not among kubernetesTypes", name))
}

func (k kubernetesMessages) of(structType reflect.Type) *Message {
	if known := k[structType]; known != nil {
		return known
	}
	message := &Message{Name: kubernetesPrefix + structType.Name()}
	k[structType] = message
	if reflect.PointerTo(structType).Implements(reflect.TypeFor[kubernetesScalar]()) {
		message.newScalar = func() kubernetesScalar { return reflect.New(structType).Interface().(kubernetesScalar) }
		return message
	}
	for member := range structType.Fields() {
		if member.Type == reflect.TypeFor[metav1.TypeMeta]() {
			message.Unnumbered = []string{"apiVersion", "kind"}
		} else {
			message.Fields = append(message.Fields, k.field(member))
		}
	}
	if structType == reflect.TypeFor[metav1.ObjectMeta]() {
		// Clients that were built for Kubernetes 1.24 or earlier always send this, empty.
		message.Fields = append(message.Fields, &Field{Number: 15, Name: "clusterName", Kind: KindString})
	}
	return message
}

var scalarKinds = map[reflect.Kind]Kind{
	reflect.String: KindString, reflect.Bool: KindBool, reflect.Int32: KindInt32, reflect.Int64: KindInt64,
}

func (k kubernetesMessages) field(member reflect.StructField) *Field {
	name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
	field := &Field{Number: fieldNumber(strings.Split(member.Tag.Get("protobuf"), ",")[1]), Name: name}
	valueType := member.Type
	switch {
	case name == "":
		field.Shape = Inline
	case valueType.Kind() == reflect.Pointer:
		field.Shape, valueType = Optional, valueType.Elem()
	case valueType.Kind() == reflect.Slice:
		field.Shape, valueType = List, valueType.Elem()
	case valueType.Kind() == reflect.Map:
		field.Shape, valueType = Map, valueType.Elem()
	}
	if valueType.Kind() == reflect.Struct {
		field.Kind, field.Message = KindMessage, k.of(valueType)
		return field
	}
	field.Kind = scalarKinds[valueType.Kind()]
	if field.Kind == "" {
		panic(fmt.Sprintf("the field %s is a %s, which has no kind", member.Name, valueType))
	}
	return field
}
