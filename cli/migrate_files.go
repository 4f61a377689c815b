package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/fromargo"
)

// savedFiles are read twice, so that only one file's runs are held at a time.
type savedFiles struct {
	*session
	paths []string
	// withRuns are the files that have any, and stdin is the content of "-".
	withRuns []string
	stdin    []byte
}

// savedItem is one object of a file.
type savedItem struct {
	spec.Document
	place    string
	kind     events.Kind
	isRun    bool
	unquoted []fromargo.Finding
}

var (
	helmAction = regexp.MustCompile(`\{\{-?[^{}]*(\.(Values|Release|Chart|Capabilities|Files)\b|\b(include|define|template) ")|\{\{-? *end *-?\}\}|\{\{ *` + "`")
	errHelm    = errors.New("it is a Helm template; give the output of `helm template` in its place")
)

func (f *savedFiles) objects(ctx context.Context) (*inventory, error) {
	found := newInventory()
	for _, root := range f.paths {
		if root == "-" {
			f.readInto(found, root)
			continue
		}
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		} else if !info.IsDir() {
			f.readInto(found, root)
			continue
		}
		// With the slash, a link to a folder is followed.
		root += string(filepath.Separator)
		if err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				found.unreadable(path, err)
			case !entry.IsDir():
				f.visit(found, path)
			case path != root && (entry.Name() == ".git" || entry.Name() == "node_modules"):
				return fs.SkipDir
			}
			return ctx.Err()
		}); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (f *savedFiles) visit(found *inventory, path string) {
	switch info, err := os.Stat(path); {
	case err == nil && info.IsDir():
		found.Warnings = append(found.Warnings, path+" is a link to a folder, and is not followed")
	case !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))) || (err == nil && !info.Mode().IsRegular()):
		found.PassedOver["file that is not YAML or JSON"]++
	default:
		f.readInto(found, path)
	}
}

func (f *savedFiles) content(path string) (content []byte, err error) {
	if path == "-" && f.stdin != nil {
		return f.stdin, nil
	}
	if content, err = readInput(f.in, path); path == "-" {
		f.stdin = content
	}
	return content, err
}

func (f *savedFiles) readInto(found *inventory, path string) {
	content, err := f.content(path)
	if err != nil {
		found.unreadable(path, err)
		return
	}
	items, err := itemsOf(path, content)
	if helmAction.Match(content) && (err != nil || isInChart(path)) {
		if bytes.Contains(content, []byte("argoproj.io/")) || bytes.Contains(content, []byte("workflow-controller")) {
			found.unreadable(path, errHelm)
		} else {
			found.PassedOver["Helm template of another kind"]++
		}
		return
	} else if err != nil {
		found.unreadable(path, err)
	}
	for _, item := range items {
		if item.isRun {
			continue
		}
		m := decodeAs(item.kind, item.Document)
		if m.place = item.place; m.Header != nil {
			object := newObject(m, path, f.clientFor(m).Namespace)
			object.differences = append(object.differences, item.unquoted...)
			found.add(object)
		} else if isControllerConfig(m) || isRepositoryConfig(m) {
			found.configs = append(found.configs, m)
		} else {
			found.PassedOver[cmp.Or(string(item.kind), "document without a kind")]++
		}
	}
	if slices.ContainsFunc(items, func(item savedItem) bool { return item.isRun }) {
		f.withRuns = append(f.withRuns, path)
	}
}

func isInChart(path string) bool {
	path, _ = filepath.Abs(path) // Without it, the folders above are not looked at.
	for folder := filepath.Dir(path); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "..", "Chart.yaml")); err == nil && filepath.Base(folder) == "templates" {
			return true
		}
	}
	return false
}

// outline is what tells the kinds of document apart.
type outline struct {
	APIVersion string `json:"apiVersion"`
	Metadata   struct {
		UID       string `json:"uid"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Items []spec.Document `json:"items"`
}

// itemsOf opens the lists that kubectl and the argo CLI print.
func itemsOf(path string, content []byte) (items []savedItem, err error) {
	documents, err := spec.ReadDocuments(content)
	var unquoted [][]fromargo.Finding
	if err == nil && !json.Valid(content) {
		unquoted = fromargo.Unquoted(content)
	}
	for i, document := range documents {
		var list outline
		if _ = document.Decode(&list); list.Items == nil {
			_ = document.Decode(&list.Items) // It may be no list at all.
		}
		if list.Items == nil || (document.Kind() != "" && !strings.HasSuffix(document.Kind(), "List")) {
			item := itemOf(document, placeOf(path, i, len(documents)))
			if i < len(unquoted) {
				item.unquoted = unquoted[i]
			}
			items = append(items, item)
			continue
		}
		for j, element := range list.Items {
			if !element.IsZero() {
				items = append(items, itemOf(element, fmt.Sprintf("%s, item %d", placeOf(path, i, len(documents)), j+1)))
			}
		}
	}
	return items, err
}

func itemOf(document spec.Document, place string) savedItem {
	var own outline
	var fields struct {
		Spec   map[string]spec.Document `json:"spec"`
		Status map[string]spec.Document `json:"status"`
	}
	_, _ = document.Decode(&own), document.Decode(&fields) // All other fields are faults to these.
	item, exported := savedItem{Document: document, place: place, kind: events.Kind(document.Kind())}, own.Metadata.UID != ""
	// Argo's API leaves the kind out.
	switch group, _, _ := strings.Cut(own.APIVersion, "/"); {
	case strings.Contains(group, ".") && group != "argoproj.io" && strings.Contains(string(item.kind), "Workflow"):
		item.kind += events.Kind("." + group)
	case item.kind != "" || !exported:
	case !fields.Spec["workflowSpec"].IsZero():
		item.kind = events.KindCron
	case !fields.Spec["event"].IsZero():
		item.kind = events.KindBinding
	case fields.Status != nil:
		item.kind = events.KindWorkflow
	case !fields.Spec["templates"].IsZero() && own.Metadata.Namespace == "":
		item.kind = events.KindClusterTemplate
	case !fields.Spec["templates"].IsZero():
		item.kind = events.KindTemplate
	}
	item.isRun = exported && item.kind == events.KindWorkflow
	return item
}

func (f *savedFiles) runs(context.Context) iter.Seq2[foundRun, error] {
	return func(yield func(foundRun, error) bool) {
		for _, path := range f.withRuns {
			content, err := f.content(path)
			items, parseErr := itemsOf(path, content)
			if err = cmp.Or(err, parseErr); err != nil {
				yield(foundRun{}, fmt.Errorf("%s: %w", path, err))
				return
			}
			for _, item := range items {
				if item.isRun && !yield(f.runOf(item), nil) {
					return
				}
			}
		}
	}
}

func (f *savedFiles) runOf(item savedItem) foundRun {
	var encoded json.RawMessage
	run := &workflow.ArgoRun{}
	err := cmp.Or(item.Decode(&encoded).Err(), json.Unmarshal(encoded, run))
	run.Metadata.Namespace = f.clientFor(manifest{Manifest: spec.Manifest{Header: &run.Header}}).Namespace
	found := foundRun{place: item.place, listed: *run, whole: func() (*workflow.ArgoRun, error) { return run, err }}
	if err != nil {
		found.listed.Status.Phase = events.Error // So that it is asked for, and its fault is told.
	}
	return found
}
