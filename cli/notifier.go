package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/client/manifestfile"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func notifierCommand() *cobra.Command {
	command := storedCommand(events.KindNotifier, "notifier")
	command.AddCommand(notifierTestCommand())
	return command
}

func notifierTestCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "test NAME", Short: "Send a sample, and say what came of it", Args: cobra.ExactArgs(1),
		Long: "Send a sample from the service, and say what came of it. If it arrives, whatever waits for the receiver is " +
			"tried again at once.",
		Example: "  wakeline notifier test on-call",
	}
	return remote(command, func(ctx context.Context, s *session, names []string) error {
		result, err := s.TestNotifier(ctx, names[0])
		if err != nil {
			return err
		}
		if result.Warning != "" {
			s.warn(result.Warning)
		}
		err = s.show(result, func() {
			if result.Delivered {
				fmt.Fprintln(s.out, names[0], "delivered a sample")
			}
		})
		if err == nil && !result.Delivered {
			return fmt.Errorf("%s could not deliver a sample: %s", names[0], result.Error)
		}
		return err
	})
}

// checkEditedNotifiers leaves validation to the server, which alone has the credentials that were shown as REDACTED.
func checkEditedNotifiers(manifests []manifestfile.Manifest) error {
	err := checkKinds(manifests, events.KindNotifier)
	for _, m := range manifests {
		if m.Kind == events.KindNotifier {
			err = errors.Join(err, m.Locate(m.DecodeFaults.Err()))
		}
	}
	return err
}

var notifierHeadings = []string{"TARGET", "OCCASIONS", "SENT", "LOST", "LAST SENT", "PROBLEM"}

func notifierColumns(object client.Object) []string {
	var declared struct {
		Occasions []string `json:"occasions"`
	}
	var status projections.NotifierStatus
	_, _ = json.Unmarshal(object.Spec, &declared), json.Unmarshal(object.Status, &status) // As in columnsOf.
	return []string{
		status.Target, strings.Join(declared.Occasions, ","), strconv.Itoa(status.Sent), strconv.Itoa(status.Lost),
		age(status.LastSentAt), status.Problem,
	}
}
