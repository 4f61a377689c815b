package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/adapters/postgres"
)

func verifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "verify", Short: "Check every history against its hashes, and every projection against its history",
		Args: cobra.NoArgs,
		Long: "Check every history against its hashes, every projection against its history, and that locks have kept\n" +
			"their limits. It only reads, and is safe while the service runs.\n" +
			"Whoever controls the database can compute new hashes, which only a digest kept elsewhere shows.",
		Example: "  wakeline verify --write-digest monday.digest\n  wakeline verify --digest monday.digest --write-digest tuesday.digest",
	}
	earlier := command.Flags().String("digest", "",
		"also check that the histories in this digest are still there, unchanged")
	next := command.Flags().String("write-digest", "", "write every history's last hash to this new file, if all is well")
	return onDatabase(command, func(store *postgres.Store) error {
		v := &verification{out: command.OutOrStdout(), bar: newProgressBar(command.ErrOrStderr(), "verifying")}
		verifier := postgres.Verifier{Found: v.found, Progress: v.bar.show}
		var digest *digestWriter
		if *next != "" {
			var err error
			digest, err = createDigest(*next, store)
			if err != nil {
				return err
			}
			defer digest.discard()
			verifier.Sound = digest.add
		}
		if *earlier != "" {
			listed, removed, err := checkDigest(command.Context(), store, *earlier, v.found)
			if err != nil {
				return fmt.Errorf("--digest: %w", err)
			}
			fmt.Fprintf(v.out, "%d streams checked against the digest, of which %d have been purged since\n", listed,
				removed.Purged)
			if removed.Trimmed > 0 {
				fmt.Fprintf(v.out, "%d have been trimmed past the digest's event\n", removed.Trimmed)
			}
		}
		read, err := store.Integrity.Verify(command.Context(), verifier)
		v.bar.clear()
		if err != nil {
			return err
		}
		fmt.Fprintf(v.out, "%d streams and %d events checked, with %d faults\n", read.Streams, read.Events, v.faults)
		if v.rebuildable > 0 {
			fmt.Fprintf(v.out, "`wakeline rebuild` mends %d of them\n", v.rebuildable)
		}
		if v.faults > 0 {
			return errReported
		} else if digest != nil {
			return digest.finish()
		}
		return nil
	})
}

type verification struct {
	out                 io.Writer
	bar                 progressBar
	faults, rebuildable int
}

func (v *verification) found(f postgres.Finding) {
	v.faults++
	if f.Rebuildable {
		v.rebuildable++
	}
	v.bar.clear()
	name := strings.TrimPrefix(f.Stream.Namespace+"/"+f.Stream.Name+" ", "/")
	fmt.Fprintln(v.out, printable(fmt.Sprintf("%s %s(%s): %s", cmp.Or(f.Stream.Kind, "Stream"),
		strings.TrimLeft(name, " "), f.Stream.UID, f.Problem)))
}
