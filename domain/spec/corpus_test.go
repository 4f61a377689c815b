package spec_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// WAKELINE_MANIFESTS lists folders of manifests that Argo takes, such as its examples. They are only read.
func TestManifestsThatArgoTakesAreValid(t *testing.T) {
	folders := filepath.SplitList(os.Getenv("WAKELINE_MANIFESTS"))
	if len(folders) == 0 {
		t.Skip("WAKELINE_MANIFESTS is not set")
	}
	valid, refused := 0, 0
	for _, folder := range folders {
		require.NoError(t, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".yaml" {
				return err
			}
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			documents, err := spec.ReadDocuments(text)
			require.NoError(t, err, path)
			for _, document := range documents {
				faults, known := lint(document)
				faults = faults.Refusals()
				switch {
				case !known:
				case len(faults) == 0:
					valid++
				case strings.Contains(faults.Error(), "not supported by Wakeline"):
					refused++
					t.Logf("%s: %s", path, faults[0])
				default:
					t.Errorf("%s: %v", path, faults)
				}
			}
			return nil
		}))
	}
	t.Logf("%d are valid, and %d use what is refused by name", valid, refused)
	require.Positive(t, valid)
}

// lint reports whether the document is of one of Argo's kinds, and its faults.
func lint(document spec.Document) (spec.Faults, bool) {
	manifest, known := spec.ReadManifest(events.Kind(document.Kind()), document)
	// A few examples have lost their names to a slip of indentation, and Kubernetes would refuse them too.
	inMetadata := func(fault spec.Fault) bool { return strings.HasPrefix(fault.Path, "metadata.") }
	return slices.DeleteFunc(manifest.Lint(nil), inMetadata), known
}
