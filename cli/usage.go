package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/projections"
)

func usageCommand() *cobra.Command {
	var everywhere, asCSV bool
	var by []string
	var selector string
	var since, until pastTime
	var limit uint
	command := &cobra.Command{
		Use: "usage", Short: "Print the CPU, memory and GPU hours that workflows have requested, and their cost", Args: cobra.NoArgs,
		Example: "  wakeline usage -A --since 7d\n  wakeline usage -n data --by template,day -l env=prod\n" +
			"  wakeline usage -A --by label:team --since 2030-01-01 --until 2030-02-01 --csv > january.csv",
	}
	flags := command.Flags()
	flags.BoolVarP(&everywhere, "all-namespaces", "A", false, "count every namespace")
	flags.StringSliceVar(&by, "by", nil, "up to four of namespace, template, cron, label:KEY, hour, day, month (default namespace)")
	flags.StringVarP(&selector, "selector", "l", "", "count only the workflows with these labels")
	flags.Var(&since, "since", "start at this time: RFC 3339, a date in UTC, or how long ago, as in 7d (default 30 days before the end)")
	flags.Var(&until, "until", "end before this time (default now)")
	flags.UintVar(&limit, "limit", 0, "add up the groups beyond this many in one row (default 1000)")
	flags.BoolVar(&asCSV, "csv", false, "print CSV, for a spreadsheet")
	return remote(command, func(ctx context.Context, s *session, _ []string) error {
		if asCSV && s.format != "" {
			return errors.New("--csv and --output cannot both be given")
		}
		if everywhere {
			s.Namespace = ""
		}
		report, err := s.Usage(ctx, url.Values{
			"by": {strings.Join(by, ",")}, "labelSelector": {selector}, "since": {since.String()}, "until": {until.String()},
			"limit": {strconv.Itoa(int(limit))},
		})
		if err != nil {
			return err
		}
		for _, warning := range report.Warnings {
			s.warn(warning)
		}
		if asCSV {
			_, err = s.out.Write(report.CSV())
			return err
		}
		return s.show(report, func() { printUsage(s.out, report) })
	})
}

func printUsage(out io.Writer, report projections.UsageReport) {
	fmt.Fprintf(out, "From %s until %s\n\n", report.Since.Format(time.RFC3339), report.Until.Format(time.RFC3339))
	if len(report.Groups) == 0 {
		fmt.Fprintln(out, "No steps ran.")
		return
	}
	var header []string
	for _, grouping := range report.By {
		name, _ := grouping.Label()
		header = append(header, strings.ToUpper(name))
	}
	header = append(header, "STEPS", "STEP HOURS", "CPU HOURS", "GIB HOURS", "GPU HOURS", "FAILED", "RETRIED")
	if report.Prices != nil {
		header = append(header, cmp.Or(report.Prices.Currency, "COST"))
	}
	groups := report.Groups
	if report.Rest != nil {
		groups = append(groups, report.RestAsGroup())
	}
	rows := [][]string{header}
	for _, group := range groups {
		var keys []string
		for _, key := range group.Keys {
			keys = append(keys, cmp.Or(key, "(none)"))
		}
		rows = append(rows, append(keys, usageCells(group.Usage)...)[:len(header)])
	}
	if len(groups) > 1 {
		keys := make([]string, len(report.By))
		keys[0] = "(total)"
		rows = append(rows, append(keys, usageCells(report.Total)...)[:len(header)])
	}
	printTable(out, rows)
}

// usageCells end with the cost.
func usageCells(u projections.Usage) []string {
	amount, share := projections.AmountText, projections.ShareText
	return []string{
		strconv.FormatInt(u.Steps, 10), amount(u.StepHours), amount(u.CPUHours), amount(u.MemoryGiBHours), amount(u.GPUHours),
		share(u.FailedShare), share(u.RetriedShare), amount(u.Cost),
	}
}
