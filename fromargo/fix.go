package fromargo

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/wakeline/wakeline/fromargo/respell"
)

// Fixes is the outcome of a Fix.
type Fixes struct {
	Changes []respell.Change `json:"changes"`
	// Files counts those that have been rewritten, or would be.
	Files int `json:"files"`
	*Inventory
}

var errHelmFix = errors.New("it is a Helm template, which cannot be rewritten; `helm template | wakeline migrate check -` " +
	"names the fields to edit")

// Fix rewrites the fields of earlier releases of Argo in place. What was read from Stdin goes to stdout, changed or not.
func (f *Files) Fix(ctx context.Context, stdout io.Writer, dryRun bool) (*Fixes, error) {
	fixes := &Fixes{Changes: []respell.Change{}, Inventory: NewInventory()}
	paths, err := f.find(ctx, fixes.Inventory)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := f.fixFile(fixes, path, stdout, dryRun); err != nil {
			fixes.unreadable(path, err)
		}
	}
	return fixes, nil
}

func (f *Files) fixFile(fixes *Fixes, path string, stdout io.Writer, dryRun bool) error {
	content, err := f.content(path)
	if err != nil {
		return err
	}
	fixed, changes, err := respell.File(path, content)
	switch {
	case err != nil && path != "-" && !mentionsArgo(content):
		fixes.PassedOver["file of another kind that cannot be parsed"]++
		return nil
	case err != nil && isHelmTemplate(path, content, err):
		return errHelmFix
	case err != nil:
		return err
	}
	isChanged := !bytes.Equal(fixed, content)
	switch {
	case dryRun:
	case path == "-":
		_, err = stdout.Write(fixed)
	case isChanged:
		err = replaceFile(path, fixed)
	}
	if err != nil {
		return err
	}
	fixes.Changes = append(fixes.Changes, changes...)
	if isChanged {
		fixes.Files++
	}
	return nil
}

// NeedsWork reports whether a field is left, or a file could not be read or written.
func (f *Fixes) NeedsWork() bool {
	return len(f.Unreadable) > 0 || slices.ContainsFunc(f.Changes, func(change respell.Change) bool { return change.ByHand })
}

// replaceFile leaves the old content or the new, whatever fails. It keeps the mode, and a link stays one.
func replaceFile(path string, content []byte) error {
	path = identityOf(path)
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file; give it on standard input")
	}
	next, err := os.CreateTemp(filepath.Dir(path), ".wakeline-fix-*")
	if err != nil {
		return err
	}
	defer os.Remove(next.Name()) //nolint:errcheck // It is gone if all went well.
	_, err = next.Write(content)
	if err := errors.Join(err, next.Chmod(info.Mode().Perm()), next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}
