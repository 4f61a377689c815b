package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func cpCommand() *cobra.Command {
	var nodeID, template, artifactName, layout string
	command := &cobra.Command{
		Use: "cp NAME FOLDER", Short: "Download a workflow's output artifacts, as they are stored",
		Args:    cobra.ExactArgs(2),
		Example: "  wakeline cp @latest out --artifact-name report --path '{templateName}'",
	}
	flags := command.Flags()
	flags.StringVar(&nodeID, "node-id", "", "only this node's")
	flags.StringVar(&template, "template-name", "", "only those of this template's nodes")
	flags.StringVar(&artifactName, "artifact-name", "", "only those of this name")
	flags.StringVar(&layout, "path", "{namespace}/{workflowName}/{nodeId}/outputs/{artifactName}",
		"each one's place under FOLDER; {templateName} works too")
	return remote(command, func(ctx context.Context, s *session, arguments []string) (failures error) {
		replica := s.Replica(arguments[0], "")
		if err := cmp.Or(replica.Sync(ctx), os.MkdirAll(arguments[1], 0o777)); err != nil {
			return err
		}
		root, err := os.OpenRoot(arguments[1])
		if err != nil {
			return err
		}
		defer root.Close() //nolint:errcheck // Its files are closed already.
		written := map[string]bool{}
		for _, n := range replica.Nodes {
			for _, artifact := range n.Outputs.Artifacts {
				// Other nodes only pass a pod's outputs on.
				if nodeID != n.ID && (nodeID != "" || template == "" && n.Type != events.NodePod) ||
					cmp.Or(template, n.Template) != n.Template || cmp.Or(artifactName, artifact.Name) != artifact.Name ||
					slices.Contains(n.DeletedArtifacts, artifact.Name) {
					continue
				}
				folder := strings.NewReplacer("{namespace}", s.Namespace, "{workflowName}", replica.Stream.Name,
					"{nodeId}", n.ID,
					"{templateName}", n.Template, "{artifactName}", artifact.Name).Replace(layout)
				emptyFolders, err := s.Download(ctx, replica.Stream.UID, n.ID, artifact.Name,
					func(name string, content io.Reader) error {
						return s.save(root, folder, name, content, written)
					})
				if err == nil {
					err = makeFolders(root, folder, emptyFolders, written)
				}
				if err != nil {
					failures = errors.Join(failures, fmt.Errorf("%s of %s: %w", artifact.Name, n.ShortName(), err))
				}
			}
		}
		if len(written) == 0 && failures == nil {
			return fmt.Errorf("%s has no such output artifact", replica.Stream.Name)
		}
		return failures
	})
}

func makeFolders(root *os.Root, parent string, names []string, written map[string]bool) error {
	for _, name := range names {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("the folder name %q leads out of its folder", name)
		}
		path := filepath.Join(parent, name)
		if err := root.MkdirAll(path, 0o777); err != nil {
			return err
		}
		written[path] = true
	}
	return nil
}

// save writes only through root, and leaves no half of a file.
func (s *session) save(root *os.Root, folder, name string, content io.Reader, written map[string]bool) error {
	path := filepath.Join(folder, name)
	switch {
	case !filepath.IsLocal(name):
		return fmt.Errorf("the file name %q leads out of its folder", name)
	case written[path]:
		return fmt.Errorf("%s would be written twice; put {nodeId} and {artifactName} in --path", path)
	}
	written[path] = true
	if err := root.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := root.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	err = errors.Join(err, file.Close())
	if err != nil {
		return errors.Join(err, root.Remove(path))
	}
	fmt.Fprintln(s.out, printable(filepath.Join(root.Name(), path)))
	return nil
}

// artifactRows has a row for each output of a pod. folder is the namespace's folder store, if it is on this machine.
func artifactRows(state *history.Workflow, folder string) (rows [][]string) {
	for _, n := range state.Nodes {
		for i := 0; n.Type == events.NodePod && i < len(n.Outputs.Artifacts); i++ {
			artifact := n.Outputs.Artifacts[i]
			where := filepath.Join(folder, artifact.Key())
			if artifact.InBucket() {
				where = artifact.Bucket().String()
			} else if artifact.HTTP != nil {
				where = "over HTTP" // Its URL may be signed.
			}
			if slices.Contains(n.DeletedArtifacts, artifact.Name) {
				where = "deleted by artifactGC"
			} else if artifact.GC != "" && artifact.GC != spec.Never {
				where += " (artifactGC deletes it " + artifact.GC + ")"
			}
			size := projections.SizeText(artifact.Size)
			rows = append(rows, []string{cut(n.ShortName(), 60), artifact.Name, where, size, artifact.SHA256})
		}
	}
	return rows
}

func printArtifacts(out io.Writer, state *history.Workflow, folder string) {
	if rows := artifactRows(state, folder); len(rows) > 0 {
		fmt.Fprintln(out)
		printTable(out, append([][]string{{"STEP", "ARTIFACT", "WHERE", "SIZE", "SHA-256"}}, rows...))
	}
}
