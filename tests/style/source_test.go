package style_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"strings"
)

// sourceFile is one parsed Go file. Its path is from the project's root.
type sourceFile struct {
	path      string
	text      string
	syntax    *ast.File
	positions *token.FileSet
}

func parse(path, text string) (*sourceFile, error) {
	positions := token.NewFileSet()
	syntax, err := parser.ParseFile(positions, path, text, parser.ParseComments|parser.SkipObjectResolution)
	return &sourceFile{path: path, text: text, syntax: syntax, positions: positions}, err
}

func (f *sourceFile) isTest() bool { return strings.HasSuffix(f.path, "_test.go") }

func (f *sourceFile) lineOf(position token.Pos) int { return f.positions.Position(position).Line }

func (f *sourceFile) findingAt(node ast.Node, problem string) finding {
	return finding{path: f.path, line: f.lineOf(node.Pos()), problem: problem}
}

// readProject gives the Go files that people wrote, whatever their build tags.
func readProject(root string) ([]*sourceFile, error) {
	project := os.DirFS(root)
	var files []*sourceFile
	err := fs.WalkDir(project, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isHidden := path != "." && strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (isHidden || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if entry.IsDir() || !strings.HasSuffix(path, ".go") {
			return nil
		}
		text, err := fs.ReadFile(project, path)
		if err != nil {
			return err
		}
		file, err := parse(path, string(text))
		if err != nil {
			return err
		}
		if !ast.IsGenerated(file.syntax) {
			files = append(files, file)
		}
		return nil
	})
	return files, err
}
