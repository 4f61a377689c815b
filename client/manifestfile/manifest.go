// Package manifestfile reads the manifests in a user's files, and says where each fault is.
package manifestfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Manifest is one document of a user's file. A ConfigMap or a Secret has a Value and no Header, and any other kind
// that is not Argo's has neither.
type Manifest struct {
	spec.Manifest
	// Place names the file, and the document if there are several.
	File, Place string
}

// Read reads files, or standard input for "-".
func Read(stdin io.Reader, paths []string) (manifests []Manifest, err error) {
	for _, path := range paths {
		items, err := readItems(stdin, path)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			if item.Kind == "" {
				return nil, fmt.Errorf("%s: kind: is required, as in `kind: Workflow`", item.Place)
			}
			m := Decode(item.Kind, item.Document)
			m.File, m.Place = path, item.Place
			manifests = append(manifests, m)
		}
	}
	return manifests, nil
}

func placeOf(path string, index, documents int) string {
	if documents == 1 {
		return path
	}
	return fmt.Sprintf("%s, document %d", path, index+1)
}

// ReadInput reads no more than it takes to see that a file is too large.
func ReadInput(source io.Reader, path string) ([]byte, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close() //nolint:errcheck // It is only read.
		source = file
	}
	return io.ReadAll(io.LimitReader(source, spec.MaxFileBytes+1))
}

func readItems(stdin io.Reader, path string) ([]Item, error) {
	content, err := ReadInput(stdin, path)
	if err != nil {
		return nil, err
	}
	items, err := Items(path, content)
	if err == nil && len(items) == 0 {
		err = errors.New("there is no manifest in it")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return items, nil
}

// Decode reads a document as one of its kind.
func Decode(kind events.Kind, document spec.Document) Manifest {
	m, _ := spec.ReadManifest(kind, document)
	switch kind {
	case "ConfigMap":
		m.Value = &corev1.ConfigMap{}
	case "Secret":
		m.Value = &corev1.Secret{}
	default:
		return Manifest{Manifest: m}
	}
	m.DecodeFaults = document.Decode(m.Value)
	return Manifest{Manifest: m}
}

// References are the stored templates that a manifest names outright.
func (m Manifest) References() []events.Origin {
	if m.Runs != nil {
		return m.Runs.References()
	}
	if binding, is := m.Value.(*spec.WorkflowEventBinding); is && binding.Spec.Submit != nil {
		return []events.Origin{binding.Spec.Submit.WorkflowTemplateRef.Origin()}
	}
	return nil
}

// Locate says which manifest an error is about, and gives each fault a line.
func (m Manifest) Locate(err error) error {
	if err == nil {
		return nil
	}
	faults, _ := errors.AsType[spec.Faults](err)
	if refusal, refused := errors.AsType[*wire.Error](err); refused {
		faults = refusal.Faults
	}
	if len(faults) == 0 {
		return fmt.Errorf("%s: %w", m.Place, err)
	}
	return fmt.Errorf("%s is not valid:\n  %s", m.Place, strings.ReplaceAll(faults.Error(), "\n", "\n  "))
}

// FromJSON is Decode for what a server has sent.
func FromJSON(kind events.Kind, encoded json.RawMessage) (Manifest, error) {
	document, err := spec.ReadJSON(encoded)
	if err != nil {
		return Manifest{}, err
	}
	return Decode(kind, document), nil
}
