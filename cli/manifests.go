package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// manifest is one document of a user's file. A ConfigMap or a Secret has a Value and no Header, and any other kind
// that is not Argo's has neither.
type manifest struct {
	spec.Manifest
	// place names the file, and the document if there are several.
	file, place string
}

// readManifests reads files, or standard input for "-".
func readManifests(stdin io.Reader, paths []string) (manifests []manifest, err error) {
	for _, path := range paths {
		items, err := readItems(stdin, path)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			if item.kind == "" {
				return nil, fmt.Errorf("%s: kind: is required, as in `kind: Workflow`", item.place)
			}
			m := decodeAs(item.kind, item.Document)
			m.file, m.place = path, item.place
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

// readInput reads no more than it takes to see that a file is too large.
func readInput(source io.Reader, path string) ([]byte, error) {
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

func readItems(stdin io.Reader, path string) ([]savedItem, error) {
	content, err := readInput(stdin, path)
	if err != nil {
		return nil, err
	}
	items, err := itemsOf(path, content)
	if err == nil && len(items) == 0 {
		err = errors.New("there is no manifest in it")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return items, nil
}

func decodeAs(kind events.Kind, document spec.Document) manifest {
	m, _ := spec.ReadManifest(kind, document)
	switch kind {
	case "ConfigMap":
		m.Value = &corev1.ConfigMap{}
	case "Secret":
		m.Value = &corev1.Secret{}
	default:
		return manifest{Manifest: m}
	}
	m.DecodeFaults = document.Decode(m.Value)
	return manifest{Manifest: m}
}

// references are the stored templates that a manifest names outright.
func (m manifest) references() []events.Origin {
	if m.Runs != nil {
		return m.Runs.References()
	}
	if binding, is := m.Value.(*spec.WorkflowEventBinding); is && binding.Spec.Submit != nil {
		return []events.Origin{binding.Spec.Submit.WorkflowTemplateRef.Origin()}
	}
	return nil
}

// locate says which manifest an error is about, and gives each fault a line.
func (m manifest) locate(err error) error {
	if err == nil {
		return nil
	}
	faults, _ := errors.AsType[spec.Faults](err)
	if refusal, refused := errors.AsType[*wire.Error](err); refused {
		faults = refusal.Faults
	}
	if len(faults) == 0 {
		return fmt.Errorf("%s: %w", m.place, err)
	}
	return fmt.Errorf("%s is not valid:\n  %s", m.place, strings.ReplaceAll(faults.Error(), "\n", "\n  "))
}

// clientFor works in the manifest's own namespace, unless the command line names one.
func (s *session) clientFor(m manifest) *client.Client {
	chosen := s.Client
	if own := m.Header.Metadata.Namespace; own != "" && !s.namespaceGiven {
		chosen.Namespace = own
	}
	return &chosen
}
