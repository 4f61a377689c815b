package fromargo

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/client/manifestfile"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// Files are read twice, so that only one file's runs are held at a time.
type Files struct {
	// Paths are files and folders, or "-" for Stdin.
	Paths []string
	Stdin io.Reader
	// NamespaceOf gives the one that a manifest goes to.
	NamespaceOf func(*spec.Header) string

	// withRuns are the files that have any, and stdin is the content of "-".
	withRuns []string
	stdin    []byte
}

var (
	helmAction = regexp.MustCompile(`\{\{-?[^{}]*(\.(Values|Release|Chart|Capabilities|Files)\b|\b(include|define|template) ")` +
		`|\{\{-? *end *-?\}\}|\{\{ *` + "`")
	errHelm = errors.New("it is a Helm template; give the output of `helm template` in its place")
)

func (f *Files) objects(ctx context.Context) (*Inventory, error) {
	found := NewInventory()
	paths, err := f.find(ctx, found)
	for _, path := range paths {
		f.readInto(found, path)
	}
	return found, err
}

// find gives each file that may hold manifests once, however many paths lead to it. It notes in found what it leaves out.
func (f *Files) find(ctx context.Context, found *Inventory) (paths []string, _ error) {
	seen := map[string]bool{}
	add := func(path string) {
		identity := identityOf(path)
		if !seen[identity] {
			seen[identity], paths = true, append(paths, path)
		}
	}
	for _, root := range f.Paths {
		if root == "-" {
			add(root)
			continue
		}
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		} else if !info.IsDir() {
			add(root)
			continue
		}
		// With the slash, a link to a folder is followed.
		root += string(filepath.Separator)
		if err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				found.unreadable(path, err)
			case !entry.IsDir():
				visit(found, path, add)
			case path != root && (entry.Name() == ".git" || entry.Name() == "node_modules"):
				return fs.SkipDir
			}
			return ctx.Err()
		}); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// identityOf gives the path as it is if it leads nowhere.
func identityOf(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return path
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return path
	}
	return resolved
}

func visit(found *Inventory, path string, add func(path string)) {
	info, err := os.Stat(path)
	isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
	switch {
	case err == nil && info.IsDir():
		found.Warnings = append(found.Warnings, path+" is a link to a folder, and is not followed")
	case !isManifest || (err == nil && !info.Mode().IsRegular()):
		found.PassedOver["file that is not YAML or JSON"]++
	default:
		add(path)
	}
}

func (f *Files) content(path string) (content []byte, err error) {
	if path == "-" && f.stdin != nil {
		return f.stdin, nil
	}
	content, err = manifestfile.ReadInput(f.Stdin, path)
	if path == "-" {
		f.stdin = content
	}
	return content, err
}

func (f *Files) readInto(found *Inventory, path string) {
	content, err := f.content(path)
	if err != nil {
		found.unreadable(path, err)
		return
	}
	items, err := manifestfile.Items(path, content)
	if isHelmTemplate(path, content, err) {
		if mentionsArgo(content) {
			found.unreadable(path, errHelm)
		} else {
			found.PassedOver["Helm template of another kind"]++
		}
		return
	} else if err != nil {
		found.unreadable(path, err)
	}
	var unquoted [][]Finding
	if err == nil && !json.Valid(content) {
		unquoted = Unquoted(content)
	}
	for _, item := range items {
		if item.IsRun {
			continue
		}
		m := manifestfile.Decode(item.Kind, item.Document)
		m.Place = item.Place
		switch {
		case m.Header != nil:
			object := NewObject(m, path, f.NamespaceOf(m.Header))
			if item.Index >= 0 && item.Index < len(unquoted) {
				object.differences = append(object.differences, unquoted[item.Index]...)
			}
			found.Add(object)
		case isControllerConfig(m) || isRepositoryConfig(m) || isPluginConfig(m):
			found.configs = append(found.configs, m)
		default:
			found.PassedOver[cmp.Or(string(item.Kind), "document without a kind")]++
		}
	}
	if slices.ContainsFunc(items, func(item manifestfile.Item) bool { return item.IsRun }) {
		f.withRuns = append(f.withRuns, path)
	}
}

func isHelmTemplate(path string, content []byte, parseError error) bool {
	return helmAction.Match(content) && (parseError != nil || isInChart(path))
}

func mentionsArgo(content []byte) bool {
	return bytes.Contains(content, []byte("argoproj.io/")) || bytes.Contains(content, []byte("workflow-controller"))
}

func isInChart(path string) bool {
	path, _ = filepath.Abs(path) // Without it, the folders above are not looked at.
	for folder := filepath.Dir(path); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		_, err := os.Stat(filepath.Join(folder, "..", "Chart.yaml"))
		if err == nil && filepath.Base(folder) == "templates" {
			return true
		}
	}
	return false
}

func (f *Files) runs(context.Context) iter.Seq2[foundRun, error] {
	return func(yield func(foundRun, error) bool) {
		for _, path := range f.withRuns {
			items, err := f.items(path)
			if err != nil {
				yield(foundRun{}, fmt.Errorf("%s: %w", path, err))
				return
			}
			for _, item := range items {
				if item.IsRun && !yield(f.runOf(item), nil) {
					return
				}
			}
		}
	}
}

func (f *Files) items(path string) ([]manifestfile.Item, error) {
	content, err := f.content(path)
	if err != nil {
		return nil, err
	}
	return manifestfile.Items(path, content)
}

func (f *Files) runOf(item manifestfile.Item) foundRun {
	var encoded json.RawMessage
	run := &workflow.ArgoRun{}
	err := item.Decode(&encoded).Err()
	if err == nil {
		err = json.Unmarshal(encoded, run)
	}
	run.Metadata.Namespace = f.NamespaceOf(&run.Header)
	found := foundRun{place: item.Place, listed: *run, whole: func() (*workflow.ArgoRun, error) { return run, err }}
	if err != nil {
		found.listed.Status.Phase = events.Error // So that it is asked for, and its fault is told.
	}
	return found
}
