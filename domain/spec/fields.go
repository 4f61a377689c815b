package spec

import (
	_ "embed"
	"reflect"
	"strings"
	"sync"
)

//go:embed fields.txt
var fieldsText string

// fieldMeanings go by a type's name and a field's, as in Template.timeout.
var fieldMeanings = sync.OnceValue(func() map[string]string {
	meanings, owner := map[string]string{}, ""
	for line := range strings.Lines(fieldsText) {
		text := strings.TrimSpace(line)
		if name, meaning, _ := strings.Cut(text, ": "); strings.HasPrefix(line, " ") {
			meanings[owner+"."+name] = meaning
		} else {
			owner = text
		}
	}
	return meanings
})

// KubernetesPrefix starts the name of a definition that is Kubernetes' own.
const KubernetesPrefix = "kubernetes."

func definitionName(t reflect.Type) string {
	switch {
	case strings.HasPrefix(t.PkgPath(), "k8s.io/"):
		return KubernetesPrefix + t.Name()
	case t.PkgPath() == reflect.TypeFor[Schema]().PkgPath():
		return t.Name()
	}
	return t.String()
}

// meaningKey names a field by the struct that declares it, which may be an embedded one.
func meaningKey(t reflect.Type, field string) string {
	if index := fieldsOf(t)[field]; len(index) > 1 {
		t = t.FieldByIndex(index[:len(index)-1]).Type
	}
	return definitionName(t) + "." + field
}
