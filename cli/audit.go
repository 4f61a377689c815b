package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/projections"
)

// auditPoll is how often a follower asks. Each request is authorised anew, and may go to another replica.
const auditPoll = 500 * time.Millisecond

func auditCommand() *cobra.Command {
	var everywhere, follow bool
	var actor, name, after string
	var types, kinds []string
	var since, until pastTime
	var limit uint
	command := &cobra.Command{
		Use: "audit", Short: "Print the events of all streams, oldest first", Args: cobra.NoArgs,
		Example: "  wakeline audit -A --actor token:ci --since 7d\n  wakeline audit --kind WorkflowTemplate --name deploy\n" +
			"  wakeline audit -A --follow -o json >> audit.jsonl",
	}
	flags := command.Flags()
	flags.BoolVarP(&everywhere, "all-namespaces", "A", false, "read every namespace")
	flags.StringVar(&actor, "actor", "", "print only this actor's events")
	flags.StringSliceVar(&types, "type", nil, "print only events of these types, as in WorkflowSubmitted,WorkflowDeleted")
	flags.StringSliceVar(&kinds, "kind", nil, "print only the events of these kinds of object, as in CronWorkflow")
	flags.StringVar(&name, "name", "", "print only the events of objects with this name")
	flags.Var(&since, "since", "start at this time: RFC 3339, or how long ago, as in 12h or 7d")
	flags.Var(&until, "until", "end before this time")
	flags.StringVar(&after, "after", "", "start after this cursor, which -o json gives with each event")
	flags.UintVar(&limit, "limit", 0, "stop after this many events")
	flags.BoolVarP(&follow, "follow", "f", false, "go on with events as they happen")
	return remote(command, func(ctx context.Context, s *session, _ []string) error {
		if everywhere {
			s.Namespace = ""
		}
		query := url.Values{
			"actor": {actor}, "name": {name}, "type": {strings.Join(types, ",")}, "kind": {strings.Join(kinds, ",")},
			"since": {since.String()}, "until": {until.String()}, "after": {after},
		}
		return s.printAudit(ctx, query, int(limit), follow)
	})
}

// printAudit, once it follows, waits out a service that is away and goes on from its cursor.
func (s *session) printAudit(ctx context.Context, query url.Values, limit int, follow bool) error {
	for printed, begun, away, held := 0, false, false, false; ; {
		if limit > 0 {
			query.Set("limit", strconv.Itoa(limit-printed))
		}
		page, err := s.Audit(ctx, query)
		if _, unreachable := errors.AsType[client.UnreachableError](err); err == nil {
			query.Set("after", string(page.Cursor))
		} else if !unreachable || !follow || !begun || ctx.Err() != nil {
			return err
		} else if !away {
			fmt.Fprintf(s.err, "%s; trying again\n", printable(err.Error()))
		}
		if !begun && len(page.Withheld) > 0 {
			fmt.Fprintf(s.err, "left out, since you may not list them: %v\n", page.Withheld)
		}
		if !held && !page.HeldSince.IsZero() {
			fmt.Fprintln(s.err, page.Holdup())
		}
		begun, away, held = true, err != nil, !page.HeldSince.IsZero()
		for _, entry := range page.Events {
			if err := s.showEach(entry, func() { s.printAuditEntry(entry) }); err != nil {
				return err
			}
		}
		printed += len(page.Events)
		switch full := limit > 0 && printed >= limit; {
		case full && page.More:
			fmt.Fprintf(s.err, "there is more: --after %s\n", printable(string(page.Cursor)))
			return nil
		case full || !page.More && !follow:
			return nil
		case !page.More:
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(auditPoll):
			}
		}
	}
}

func (s *session) printAuditEntry(e projections.AuditEntry) {
	object := fmt.Sprintf("%s %s", e.Kind, strings.TrimPrefix(e.Namespace+"/"+e.Name, "/"))
	fmt.Fprintln(s.out, printable(fmt.Sprintf("%s  %-10s  %-19s  %s  %s",
		eventTime(e.Time), e.Actor, e.Type, object, gist(e.Data))))
}

// pastTime is a flag for a time, which may be given by how long ago it was.
type pastTime struct{ at time.Time }

func (p *pastTime) Set(text string) (err error) {
	var ago longDuration
	if err := ago.Set(text); err == nil {
		p.at = time.Now().Add(-time.Duration(ago))
		return nil
	}
	layout := time.RFC3339
	if len(text) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	p.at, err = time.Parse(layout, text)
	if err != nil {
		return errors.New("it is not a time such as 2030-01-02T15:04:05Z, a date such as 2030-01-02 or an age such as 12h or 7d")
	}
	return nil
}

func (p *pastTime) String() string {
	if p.at.IsZero() {
		return ""
	}
	return p.at.Format(time.RFC3339Nano)
}

func (p *pastTime) Type() string { return "time" }
