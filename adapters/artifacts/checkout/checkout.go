// Package checkout clones git artifacts. It needs no git program, and is apart from artifacts because it is large.
package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"github.com/wakeline/wakeline/adapters/artifacts"
	"github.com/wakeline/wakeline/events"
)

// Clone is an artifacts.Cloner.
func Clone(ctx context.Context, source events.Git, secret func(*events.SecretKey) (string, error), folder string) error {
	if source.SingleBranch && source.Branch == "" {
		return errors.New("singleBranch needs a branch")
	}
	access, err := newAccess(source, secret)
	if err != nil {
		return err
	}
	defer allowAzureDevOps(access.origin.Host)()
	return withCause(checkout{source, access}.run(ctx, folder))
}

// withCause brings out what the library wraps without Unwrap, so that a transient failure is known for one.
func withCause(err error) error {
	unexpected, is := errors.AsType[*plumbing.UnexpectedError](err)
	if !is {
		return err
	}
	if refusal, is := errors.AsType[*githttp.Err](unexpected.Err); is {
		return artifacts.StatusError(refusal.StatusCode())
	}
	return unexpected.Err
}

// capabilities guards the library's global, transport.UnsupportedCapabilities.
var capabilities sync.Mutex

// allowAzureDevOps lets in multi_ack, which that service demands and the library handles well enough for a clone.
func allowAzureDevOps(host string) (restore func()) {
	capabilities.Lock()
	usual := transport.UnsupportedCapabilities
	if strings.HasSuffix("."+host, ".dev.azure.com") || strings.HasSuffix(host, ".visualstudio.com") {
		transport.UnsupportedCapabilities = []capability.Capability{capability.ThinPack}
	}
	return func() {
		transport.UnsupportedCapabilities = usual
		capabilities.Unlock()
	}
}

type checkout struct {
	events.Git
	access access
}

func (c checkout) run(ctx context.Context, folder string) error {
	auth, err := c.access.to(c.Repo)
	if err != nil {
		return err
	}
	options := &git.CloneOptions{
		URL: c.Repo, Auth: auth, Depth: c.Depth, SingleBranch: c.SingleBranch, InsecureSkipTLS: c.InsecureSkipTLS,
	}
	if c.Branch != "" {
		options.ReferenceName = plumbing.NewBranchReferenceName(c.Branch)
	}
	repository, err := git.PlainCloneContext(ctx, folder, false, options)
	if errors.Is(err, transport.ErrEmptyRemoteRepository) {
		return c.startEmpty(folder)
	}
	if err != nil {
		return err
	}
	if len(c.Fetch) > 0 {
		if err := c.fetch(ctx, repository, auth, c.Depth, c.Fetch...); err != nil {
			return fmt.Errorf("fetch %s: %w", strings.Join(c.Fetch, " "), err)
		}
	}
	tree, err := repository.Worktree()
	if err != nil {
		return err
	}
	if c.Revision != "" {
		if err := c.switchRevision(repository, tree); err != nil {
			return fmt.Errorf("revision %q: %w", c.Revision, err)
		}
	}
	if !c.DisableSubmodules {
		if err := c.submodules(ctx, tree, int(git.DefaultSubmoduleRecursionDepth)); err != nil {
			return err
		}
	}
	return restoreAbsoluteLinks(repository, tree)
}

// startEmpty gives a step a repository to make the first commit in.
func (c checkout) startEmpty(folder string) error {
	branch := plumbing.NewBranchReferenceName(cmp.Or(c.Branch, c.Revision, "master"))
	repository, err := git.PlainInitWithOptions(folder,
		&git.PlainInitOptions{InitOptions: git.InitOptions{DefaultBranch: branch}})
	if err != nil {
		return err
	}
	remote := &config.RemoteConfig{Name: git.DefaultRemoteName, URLs: []string{c.Repo}}
	if _, err := repository.CreateRemote(remote); err != nil {
		return err
	}
	return repository.CreateBranch(&config.Branch{Name: branch.Short(), Remote: git.DefaultRemoteName, Merge: branch})
}

func (c checkout) fetch(
	ctx context.Context, repository *git.Repository, auth transport.AuthMethod, depth int, refs ...string,
) error {
	options := &git.FetchOptions{Auth: auth, Depth: depth, InsecureSkipTLS: c.InsecureSkipTLS}
	for _, ref := range refs {
		options.RefSpecs = append(options.RefSpecs, config.RefSpec(ref))
	}
	if err := repository.FetchContext(ctx, options); !errors.Is(err, git.NoErrAlreadyUpToDate) {
		return err
	}
	return nil
}

// switchRevision takes a commit, a tag, a fetched ref, or a branch of the remote.
func (c checkout) switchRevision(repository *git.Repository, tree *git.Worktree) error {
	// The remote's branches come first: the library would take the name of a branch "beef" for the start of a hash.
	commit, err := repository.ResolveRevision(
		plumbing.Revision("refs/remotes/origin/" + strings.TrimPrefix(c.Revision, "refs/heads/")),
	)
	if _, tagErr := repository.Tag(c.Revision); err != nil || tagErr == nil {
		commit, err = repository.ResolveRevision(plumbing.Revision(c.Revision))
	}
	if err != nil {
		return err
	}
	return tree.Checkout(&git.CheckoutOptions{Hash: *commit, Force: true})
}

// submodules does its own recursion, since the library's gives the credentials to any host that a repository names.
func (c checkout) submodules(ctx context.Context, tree *git.Worktree, levels int) error {
	modules, err := tree.Submodules()
	if err != nil {
		return err
	}
	for _, module := range modules {
		if err := c.submodule(ctx, module, levels); err != nil {
			return fmt.Errorf("submodule %q: %w", module.Config().Name, err)
		}
	}
	return nil
}

func (c checkout) submodule(ctx context.Context, module *git.Submodule, levels int) error {
	if levels == 0 {
		return fmt.Errorf("submodules nest more than %d deep", git.DefaultSubmoduleRecursionDepth)
	}
	status, err := module.Status()
	if err != nil || status.Expected.IsZero() { // .gitmodules may name one that the commit does not have.
		return err
	}
	if err := module.Init(); err != nil {
		return err
	}
	repository, err := module.Repository()
	if err != nil {
		return err
	}
	remote, err := repository.Remote(git.DefaultRemoteName)
	if err != nil {
		return err
	}
	auth, err := c.access.to(remote.Config().URLs[0])
	if err != nil {
		return err
	}
	if err := c.fetch(ctx, repository, auth, 0); err != nil {
		return err
	}
	if repository.Storer.HasEncodedObject(status.Expected) != nil { // It is on no branch.
		if err := c.fetch(ctx, repository, auth, 0, status.Expected.String()+":refs/wakeline/pinned"); err != nil {
			return err
		}
	}
	if err := module.UpdateContext(ctx, &git.SubmoduleUpdateOptions{NoFetch: true}); err != nil {
		return err
	}
	tree, err := repository.Worktree()
	if err != nil {
		return err
	}
	if err := c.submodules(ctx, tree, levels-1); err != nil {
		return err
	}
	return restoreAbsoluteLinks(repository, tree)
}
