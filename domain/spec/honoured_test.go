package spec_test

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
)

const module = "github.com/wakeline/wakeline/"

// needNoCode are the fields that are honoured although nothing reads them, with the reason.
var needNoCode = map[string]string{
	"spec.Parameter.Description":            "it is for people",
	"spec.Executor.ServiceAccountName":      "it is the account for calls to Kubernetes that the shim does not make",
	"spec.PodOptions.Executor":              "it holds nothing else",
	"spec.Header.APIVersion":                "to be checked is all that it is for",
	"spec.Header.Kind":                      "it is read before the manifest has a type",
	"spec.Parameter.Enum":                   "to be checked is all that it is for",
	"events.HTTPLocation.SaveStreamViaFile": "every upload goes by way of a file",
	"spec.Mutex.Database":                   "every lock is in the database",
}

// Parsing a field is not honouring it: some code beside validation must read it.
func TestEveryFieldOfAManifestIsUsed(t *testing.T) {
	declared := map[string]bool{}
	for _, manifest := range []any{spec.Workflow{}, spec.WorkflowTemplate{}, spec.CronWorkflow{}, spec.WorkflowEventBinding{}, spec.Repository{}, spec.SubmitOptions{}} {
		collectFields(reflect.TypeOf(manifest), declared)
	}
	read := fieldsThatAreRead(t)
	var unread []string
	for name := range declared {
		if !read[name] && needNoCode[name] == "" {
			unread = append(unread, name)
		}
	}
	slices.Sort(unread)
	assert.Empty(t, unread, "honour these, or give them the type Idle or Unsupported")
	for name := range needNoCode {
		assert.True(t, declared[name], "%s is not a field", name)
	}
}

var placeholders = []reflect.Type{
	reflect.TypeFor[spec.Unsupported](), reflect.TypeFor[spec.Idle](), reflect.TypeFor[spec.ServerOwned](),
	reflect.TypeFor[spec.RefusedStore](),
}

// collectFields gathers the fields of Wakeline's own types. Kubernetes' go to the cluster whole.
func collectFields(of reflect.Type, fields map[string]bool) {
	switch of.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		collectFields(of.Elem(), fields)
	case reflect.Struct:
		for member := range of.Fields() {
			name := of.String() + "." + member.Name
			isPlaceholder := slices.Contains(placeholders, member.Type)
			if !strings.HasPrefix(of.PkgPath(), module) || !member.IsExported() || isPlaceholder || fields[name] {
				continue
			}
			if !member.Anonymous {
				fields[name] = true
			}
			collectFields(member.Type, fields)
		}
	}
}

type listedPackage struct {
	ImportPath, Dir, Export string
	GoFiles                 []string
}

// fieldsThatAreRead type-checks the programs' own packages, against what the compiler has cached of their imports.
func fieldsThatAreRead(t *testing.T) map[string]bool {
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-json=ImportPath,Dir,Export,GoFiles", module+"cmd/...")
	list.Stderr = os.Stderr
	listing, err := list.Output()
	require.NoError(t, err)
	exports, files, read := map[string]string{}, token.NewFileSet(), map[string]bool{}
	checker := types.Config{Importer: importer.ForCompiler(files, "gc", func(name string) (io.ReadCloser, error) { return os.Open(exports[name]) })}
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		var listed listedPackage
		require.NoError(t, decoder.Decode(&listed))
		exports[listed.ImportPath] = listed.Export
		if !strings.HasPrefix(listed.ImportPath, module) {
			continue
		}
		parsed := make([]*ast.File, len(listed.GoFiles))
		for i, name := range listed.GoFiles {
			parsed[i], err = parser.ParseFile(files, filepath.Join(listed.Dir, name), nil, parser.SkipObjectResolution)
			require.NoError(t, err)
		}
		info := &types.Info{Selections: map[*ast.SelectorExpr]*types.Selection{}}
		_, err := checker.Check(listed.ImportPath, files, parsed, info)
		require.NoError(t, err)
		for i, file := range parsed {
			if listed.ImportPath != module+"domain/spec" || !onlyChecks(listed.GoFiles[i]) {
				collectReads(file, info, read)
			}
		}
	}
	return read
}

// onlyChecks names this package's files that look at fields without acting on them.
func onlyChecks(file string) bool {
	return strings.HasPrefix(file, "validate") || file == "placement.go" || file == "idle.go" || file == "reach.go" || file == "merge.go"
}

func collectReads(file *ast.File, info *types.Info, read map[string]bool) {
	var assigned []ast.Expr
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			isValidator := node.Recv != nil && types.ExprString(node.Recv.List[0].Type) == "*validator"
			return file.Name.Name != "spec" || !isValidator && !strings.HasPrefix(strings.ToLower(node.Name.Name), "validate")
		case *ast.AssignStmt:
			assigned = node.Lhs
		case *ast.SelectorExpr:
			if selection := info.Selections[node]; selection != nil && selection.Kind() == types.FieldVal && !slices.Contains(assigned, ast.Expr(node)) {
				read[fieldName(selection)] = true
			}
		}
		return true
	})
}

// fieldName follows embedded structs to the one that declares the field.
func fieldName(selection *types.Selection) (name string) {
	owner := selection.Recv()
	for _, index := range selection.Index() {
		if pointer, isPointer := owner.Underlying().(*types.Pointer); isPointer {
			owner = pointer.Elem()
		}
		member := owner.Underlying().(*types.Struct).Field(index)
		name, owner = path.Base(types.Unalias(owner).String())+"."+member.Name(), member.Type()
	}
	return name
}
