package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/fromargo"
)

func migrateCheckCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "check [FILE|FOLDER...]", Short: "Say what runs unchanged, what differs and what is unsupported",
		Long: "Check manifests, or without any the objects of Argo's server. It needs no Wakeline, and changes nothing.\n\n" +
			"The exit code is 0 if all can run, 2 if anything is unsupported or cannot be read, and 1 if the check could not be made.",
		Example: "  wakeline migrate check deploy/\n  helm template chart | wakeline migrate check -\n  ARGO_SERVER=argo.example.com:443 wakeline migrate check -A -o json",
	}
	s, argo := &session{}, &argoFlags{}
	s.addFlags(command)
	argo.add(command.Flags())
	mostRuns := command.Flags().Int("runs", 500,
		"how many of Argo's runs to check, the live and the newest first; those of crons are left out")
	configFile := command.Flags().String("argo-config", "",
		"a file of the ConfigMap of Argo's controller, if it has not the usual name or is not among the files")
	command.RunE = func(command *cobra.Command, paths []string) error {
		if err := s.begin(command); err != nil {
			return err
		}
		from, err := argo.open(s, paths)
		if err != nil {
			return err
		}
		report, err := fromargo.Check(command.Context(), from, *configFile, *mostRuns)
		if err == nil {
			err = s.show(report, func() { printReport(s.out, report) })
		}
		if err == nil && report.NeedsWork() {
			err = exitFindings
		}
		return err
	}
	return command
}

// printReport has the worst last, where the eye is.
func printReport(out io.Writer, r *fromargo.Report) {
	for _, verdict := range []string{fromargo.VerdictUnchanged, fromargo.VerdictUnchecked, fromargo.VerdictDiffers,
		fromargo.VerdictUnsupported} {
		for _, o := range r.Objects {
			if o.Verdict == verdict {
				printVerdict(out, o)
			}
		}
	}
	if len(r.Defaults) > 0 {
		printVerdictLines(out, fromargo.VerdictDiffers, "workflowDefaults", describeFindings("", r.Defaults))
	}
	for _, config := range r.Configs {
		fmt.Fprintf(out, "\nConfigMap (%s)\n", printable(config.Source))
		var rows [][]string
		for _, key := range config.Keys {
			rows = append(rows, []string{"  " + string(key.Support), key.Key, key.Detail})
		}
		printTable(out, rows)
	}
	printLeftOut(out, r.Inventory)
	printReuse(out, r.Reuse)
	printCauses(out, r.Causes)
	fmt.Fprintf(out,
		"\nObjects: %d (unchanged: %d, differing: %d, unsupported: %d). Unreadable files: %d. Unsupported keys of ConfigMaps: %d.\n",
		len(r.Objects), r.Summary[fromargo.VerdictUnchanged], r.Summary[fromargo.VerdictDiffers],
		r.Summary[fromargo.VerdictUnsupported], len(r.Unreadable), r.UnsupportedKeys())
	if count := r.Summary[fromargo.VerdictUnchecked]; count > 0 {
		fmt.Fprintf(out, "Unchecked for want of a template: %d.\n", count)
	}
}

func printVerdict(out io.Writer, o fromargo.CheckedObject) {
	lines := slices.Concat(describeFindings("", o.Unsupported), describeFindings("", o.Differences),
		describeFindings("Warning: ", o.Warnings))
	if o.SameAs != nil {
		lines = append(lines, "it has the findings of "+o.SameAs.String())
	}
	if len(o.Inherits) > 0 {
		lines = append(lines, "it inherits the findings of "+strings.Join(o.Inherits, ", "))
	}
	for _, origin := range o.Unresolved {
		lines = append(lines, fmt.Sprintf("%s %q is not among the inputs, and is taken on trust", origin.Kind, origin.Name))
	}
	printVerdictLines(out, o.Verdict, o.String(), lines)
}

func printVerdictLines(out io.Writer, verdict, subject string, lines []string) {
	fmt.Fprintf(out, "%-11s  %s\n", verdict, printable(subject))
	for _, line := range lines {
		fmt.Fprintln(out, "               "+printable(line))
	}
}

func describeFindings(prefix string, findings []fromargo.Finding) (lines []string) {
	for _, finding := range findings {
		line := prefix + spec.Fault{Path: finding.Path, Message: finding.Message}.String()
		if finding.Rule != "" {
			line += " [" + finding.Rule + "]"
		}
		lines = append(lines, line)
	}
	return lines
}

func printReuse(out io.Writer, advice []fromargo.ReuseAdvice) {
	if len(advice) == 0 {
		return
	}
	fmt.Fprintf(out, "\nThese templates would save most by sharing pods, with the annotation %s: workflow\n", spec.AnnotationReuse)
	rows := [][]string{{"  TEMPLATE", "OF", "STEPS"}}
	for _, each := range advice {
		var steps []string
		if each.ShortSteps > 0 {
			steps = append(steps, fmt.Sprintf("%d in the runs that took under a minute, %d s in all", each.ShortSteps, each.Seconds))
		}
		if each.Calls > 0 {
			steps = append(steps, fmt.Sprintf("%d in the manifests", each.Calls))
		}
		if each.Loops > 0 {
			steps = append(steps, fmt.Sprintf("loops of unknown length: %d", each.Loops))
		}
		rows = append(rows, []string{"  " + each.Template, each.Object.String(), strings.Join(steps, "; ")})
	}
	printTable(out, rows)
}

func printCauses(out io.Writer, causes []fromargo.Cause) {
	if len(causes) == 0 {
		return
	}
	rows := [][]string{{"", "FINDINGS", "OBJECTS", "CAUSE"}}
	for _, cause := range causes {
		rows = append(rows, []string{cause.Gravity, strconv.Itoa(cause.Findings), strconv.Itoa(cause.Objects), cause.Cause})
	}
	fmt.Fprintln(out)
	printTable(out, rows)
}

func printLeftOut(out io.Writer, v *fromargo.Inventory) {
	for _, file := range v.Unreadable {
		fmt.Fprintf(out, "unreadable   %s: %s\n", printable(file.Source), printable(file.Cause))
	}
	for _, warning := range v.Warnings {
		fmt.Fprintln(out, "Note:", printable(warning))
	}
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(v.PassedOver)) {
		counts = append(counts, fmt.Sprintf("%s: %d", printable(kind), v.PassedOver[kind]))
	}
	if len(counts) > 0 {
		fmt.Fprintf(out, "Passed over: %s.\n", strings.Join(counts, ", "))
	}
}
