package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/api"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// manifest is one document of a user's file.
type manifest struct {
	// place names the file, and the document if there are several.
	place string
	kind  events.Kind
	// value points at the type for its kind. It is nil for a kind that means nothing to Wakeline.
	value        any
	header       *spec.Header
	decodeFaults spec.Faults
}

// readManifests reads files, or standard input for "-".
func readManifests(stdin io.Reader, paths []string) (manifests []manifest, err error) {
	for _, path := range paths {
		documents, err := readDocuments(stdin, path)
		if err != nil {
			return nil, err
		}
		for i, document := range documents {
			m := decodeAs(events.Kind(document.Kind()), document)
			if m.place = placeOf(path, i, len(documents)); m.kind == "" {
				return nil, fmt.Errorf("%s: kind: is required, as in `kind: Workflow`", m.place)
			}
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

func readDocuments(stdin io.Reader, path string) ([]spec.Document, error) {
	content, err := readInput(stdin, path)
	if err != nil {
		return nil, err
	}
	documents, err := spec.ReadDocuments(content)
	if err == nil && len(documents) == 0 {
		err = errors.New("there is no manifest in it")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return documents, nil
}

func decodeAs(kind events.Kind, document spec.Document) manifest {
	m := manifest{kind: kind}
	switch m.kind {
	case events.KindWorkflow:
		value := &spec.Workflow{}
		m.value, m.header = value, &value.Header
	case events.KindCron:
		value := &spec.CronWorkflow{}
		m.value, m.header = value, &value.Header
	case events.KindTemplate, events.KindClusterTemplate:
		value := &spec.WorkflowTemplate{}
		m.value, m.header = value, &value.Header
	case events.KindBinding:
		value := &spec.WorkflowEventBinding{}
		m.value, m.header = value, &value.Header
	case "ConfigMap":
		m.value = &corev1.ConfigMap{}
	case "Secret":
		m.value = &corev1.Secret{}
	default:
		return m
	}
	m.decodeFaults = document.Decode(m.value)
	return m
}

// check gives every fault that needs no server to find. References outside library are taken on trust.
func (m manifest) check(library spec.Library, validateWorkflow func(*spec.Workflow, spec.Library) spec.Faults) spec.Faults {
	switch value := m.value.(type) {
	case *spec.Workflow:
		return m.decodeFaults.With(validateWorkflow(value, library))
	case *spec.CronWorkflow:
		return m.decodeFaults.With(spec.ValidateCron(value, library))
	case *spec.WorkflowTemplate:
		return m.decodeFaults.With(spec.ValidateTemplate(value, m.kind, library))
	case *spec.WorkflowEventBinding:
		return m.decodeFaults.With(spec.ValidateBinding(value))
	}
	return m.decodeFaults
}

// references are the stored templates that a manifest names outright.
func (m manifest) references() []events.Origin {
	switch value := m.value.(type) {
	case *spec.Workflow:
		return value.Spec.References()
	case *spec.WorkflowTemplate:
		return value.Spec.References()
	case *spec.CronWorkflow:
		return value.Spec.WorkflowSpec.References()
	case *spec.WorkflowEventBinding:
		if submit := value.Spec.Submit; submit != nil {
			return []events.Origin{submit.WorkflowTemplateRef.Origin()}
		}
	}
	return nil
}

// libraryOf holds the stored templates among the manifests.
func libraryOf(manifests []manifest) spec.Library {
	library := spec.Library{}
	for _, m := range manifests {
		if template, isTemplate := m.value.(*spec.WorkflowTemplate); isTemplate {
			library[events.Origin{Kind: m.kind, Name: template.Metadata.Name}] = &template.Spec
		}
	}
	return library
}

// checkAll reports the faults of all the manifests, so that none is sent unless all can be.
func checkAll(manifests []manifest, kinds ...events.Kind) (err error) {
	library := libraryOf(manifests)
	for _, m := range manifests {
		if !slices.Contains(kinds, m.kind) {
			err = errors.Join(err, fmt.Errorf("%s: this command does not take a %s%s", m.place, m.kind, commandFor[m.kind]))
		} else {
			err = errors.Join(err, m.locate(m.check(library, spec.ValidateWorkflow).Err()))
		}
	}
	return err
}

var commandFor = map[events.Kind]string{
	events.KindWorkflow:        "; use `wakeline submit`",
	events.KindCron:            "; use `wakeline cron create`",
	events.KindTemplate:        "; use `wakeline template create`",
	events.KindClusterTemplate: "; use `wakeline cluster-template create`",
	events.KindBinding:         "; use `wakeline binding create`",
}

// locate says which manifest an error is about, and gives each fault a line.
func (m manifest) locate(err error) error {
	if err == nil {
		return nil
	}
	faults, _ := errors.AsType[spec.Faults](err)
	if refusal, refused := errors.AsType[*api.Error](err); refused {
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
	if own := m.header.Metadata.Namespace; own != "" && !s.namespaceGiven {
		chosen.Namespace = own
	}
	return &chosen
}
