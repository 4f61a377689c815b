// Package resource carries out a resource template with kubectl, as a library, under the pod's service account.
// It logs the names of objects and never their contents, since one may be a Secret.
package resource

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/wakeline/wakeline/domain/pod"
)

// maxBytes bounds a manifest that comes from an artifact, and the objects that kubectl gives back.
const maxBytes = 32 << 20

// Run acts, waits for the conditions, and writes the outputs. All that can be checked is checked before it acts.
func (r *Runner) Run(ctx context.Context, action pod.ResourceAction, log io.Writer) error {
	wanted, err := parseConditions(action.SuccessCondition, action.FailureCondition)
	if err != nil {
		return err
	}
	outputs, err := parseOutputs(action.Outputs)
	if err != nil {
		return err
	}
	if action.Action == "delete" && (!wanted.isEmpty() || len(outputs) > 0) {
		return errors.New("successCondition, failureCondition and outputs are not supported for delete action")
	}
	manifests, err := manifestsOf(action)
	if err != nil {
		return err
	}
	acted, failure := actAndAwait(ctx, &kubectl{action: action, log: log, shared: r}, manifests, wanted)
	if failure != nil && len(acted.objects) == 0 {
		return failure
	}
	// After a failure or a stop the objects stay in the cluster, and what follows may need their names to clean up.
	return errors.Join(failure, writeOutputs(context.WithoutCancel(ctx), outputs, acted))
}

// actAndAwait gives the objects as they were last seen, also when it fails.
func actAndAwait(ctx context.Context, tool *kubectl, manifests [][]byte, wanted conditions) (result, error) {
	defer tool.forget()
	var acted result
	for _, manifest := range manifests {
		printed, err := tool.run(ctx, manifest)
		if err := errors.Join(err, acted.read(printed, tool.log)); err != nil {
			return acted, err
		}
	}
	if len(wanted.success) > 0 {
		if err := tool.locate(acted.objects); err != nil {
			return acted, err
		}
	}
	return acted, wanted.await(ctx, acted.objects, tool.fetch, tool.log)
}

// manifestsOf gives one manifest for each run of kubectl. Given several patches, it would apply the first to every object.
func manifestsOf(action pod.ResourceAction) ([][]byte, error) {
	manifest := []byte(action.Manifest)
	if action.ManifestPath != "" {
		info, err := os.Stat(action.ManifestPath)
		if err == nil && info.Size() > maxBytes {
			err = fmt.Errorf("a manifest may have %d MiB", maxBytes>>20)
		} else if err == nil {
			manifest, err = os.ReadFile(action.ManifestPath)
		}
		if err != nil {
			return nil, fmt.Errorf("resource.manifestFrom: %w", err)
		}
	}
	if len(bytes.TrimSpace(manifest)) == 0 {
		if len(action.Flags) == 0 {
			return nil, errors.New("resource: must provide at least one of flags or manifest")
		}
		manifest = nil
	}
	if action.Action != "patch" {
		return [][]byte{manifest}, nil
	}
	return splitPatches(manifest)
}

func splitPatches(manifest []byte) (patches [][]byte, err error) {
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(manifest))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			document, err = yaml.YAMLToJSON(document)
		}
		if err != nil {
			return nil, fmt.Errorf("resource.manifest: %w", err)
		}
		if string(document) != "null" {
			patches = append(patches, document)
		}
	}
	if len(patches) == 0 {
		return nil, errors.New("resource.manifest: it holds no patch")
	}
	return patches, nil
}

// result is the objects that were acted on.
type result struct {
	objects []*unstructured.Unstructured
	// listed says that kubectl gave a list, as it does for a selector however many objects match.
	listed bool
}

// read takes the JSON that kubectl printed. Between objects it may print lines for people, as replace --force does.
func (r *result) read(printed []byte, log io.Writer) error {
	for len(printed) > 0 {
		if printed[0] != '{' {
			var line []byte
			line, printed, _ = bytes.Cut(printed, []byte("\n"))
			if len(line) > 0 {
				fmt.Fprintf(log, "%s\n", line)
			}
			continue
		}
		var object unstructured.Unstructured
		decoder := json.NewDecoder(bytes.NewReader(printed))
		if err := decoder.Decode(&object); err != nil {
			return errors.New("kubectl printed something that is not a Kubernetes object")
		}
		printed = printed[decoder.InputOffset():]
		found := []unstructured.Unstructured{object}
		if object.GetKind() == "List" {
			list, err := object.ToList()
			if err != nil {
				return err
			}
			r.listed, found = true, list.Items
		}
		for i := range found {
			fmt.Fprintln(log, nameOf(&found[i]))
			r.objects = append(r.objects, &found[i])
		}
	}
	return nil
}

// nameOf is as kubectl prints it: job.batch/nightly.
func nameOf(object *unstructured.Unstructured) string {
	return strings.ToLower(object.GroupVersionKind().GroupKind().String()) + "/" + object.GetName()
}
