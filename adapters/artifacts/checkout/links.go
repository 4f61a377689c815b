package checkout

import (
	"fmt"
	"io"
	"os"
	"path"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/index"
)

// restoreAbsoluteLinks undoes the library's putting the worktree's own path before each absolute target.
// It comes after the last write to that worktree.
func restoreAbsoluteLinks(repository *git.Repository, tree *git.Worktree) error {
	checkedOut, err := repository.Storer.Index()
	if err != nil {
		return err
	}
	for _, entry := range checkedOut.Entries {
		if entry.Mode != filemode.Symlink {
			continue
		}
		if err := restoreLink(repository, tree.Filesystem.Root(), entry); err != nil {
			return fmt.Errorf("link %q: %w", entry.Name, err)
		}
	}
	return repository.Storer.SetIndex(checkedOut)
}

func restoreLink(repository *git.Repository, folder string, entry *index.Entry) error {
	blob, err := repository.BlobObject(entry.Hash)
	if err != nil {
		return err
	}
	body, err := blob.Reader()
	if err != nil {
		return err
	}
	defer body.Close() //nolint:errcheck // It is only read.
	target, err := io.ReadAll(body)
	if err != nil || !path.IsAbs(string(target)) {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close() //nolint:errcheck // It holds no data.
	if err := root.Remove(entry.Name); err != nil {
		return err
	}
	entry.Size = uint32(len(target)) // Git takes a link of another size for a changed one.
	return root.Symlink(string(target), entry.Name)
}
