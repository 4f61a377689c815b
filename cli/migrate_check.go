package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/fromargo"
)

const (
	runsUnchanged = "unchanged"
	// unchecked has no finding, but needs a template that is not among the inputs.
	unchecked   = "unchecked"
	differs     = "differs"
	unsupported = "unsupported"
)

type checkReport struct {
	Objects []checkedObject `json:"objects"`
	Configs []checkedConfig `json:"configs,omitempty"`
	*inventory
	// Summary counts the objects by their verdict.
	Summary map[string]int `json:"summary"`
}

type checkedObject struct {
	objectName
	Verdict     string             `json:"verdict"`
	Unsupported []fromargo.Finding `json:"unsupported,omitempty"`
	Differences []fromargo.Finding `json:"differences,omitempty"`
	// Warnings are of what does nothing under Argo either, or need not be reached. They leave the verdict as it is.
	Warnings []fromargo.Finding `json:"warnings,omitempty"`
	// Unresolved are the templates that it needs and that are not among the inputs. They are taken on trust.
	Unresolved []events.Origin `json:"unresolved,omitempty"`
}

type checkedConfig struct {
	Source string             `json:"source"`
	Keys   []fromargo.Setting `json:"keys"`
}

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
	mostRuns := command.Flags().Int("runs", 500, "how many of Argo's runs to check, the live and the newest first; those of crons are left out")
	configFile := command.Flags().String("argo-config", "", "a file of the ConfigMap of Argo's controller, if it has not the usual name or is not among the files")
	command.RunE = func(command *cobra.Command, paths []string) error {
		if err := s.begin(command); err != nil {
			return err
		}
		from, err := argo.open(s, paths)
		if err != nil {
			return err
		}
		report, err := checkMigration(command.Context(), from, *configFile, *mostRuns)
		if err == nil {
			err = s.show(report, func() { report.print(s.out) })
		}
		if err == nil && report.needsWork() {
			err = exitFindings
		}
		return err
	}
	return command
}

func checkMigration(ctx context.Context, from origin, configFile string, mostRuns int) (*checkReport, error) {
	found, err := from.objects(ctx)
	if err != nil {
		return nil, err
	}
	if configFile != "" {
		config, err := findArgoConfig(configFile)
		if err != nil {
			return nil, fmt.Errorf("--argo-config: %w", err)
		}
		found.configs = append(slices.DeleteFunc(found.configs, func(m manifest) bool { return m.place == config.place }), config)
	}
	report := &checkReport{inventory: found, Objects: []checkedObject{}, Summary: map[string]int{runsUnchanged: 0, differs: 0, unsupported: 0}}
	for _, config := range found.configs {
		report.checkConfig(config)
	}
	for _, object := range found.objects {
		report.check(object)
	}
	checked := 0
	for run, err := range from.runs(ctx) {
		if err != nil {
			return nil, err
		} else if run.listed.Metadata.Labels[spec.LabelCron] != "" {
			found.PassedOver["run of a cron"]++
		} else if checked++; checked > mostRuns {
			found.Warnings = append(found.Warnings, fmt.Sprintf("only %d runs are checked; --runs checks more", mostRuns))
			break
		} else if err := report.checkRun(run); fromargo.IsOutage(err) {
			return nil, err
		} else if err != nil {
			found.unreadable(cmp.Or(run.place, run.listed.Metadata.Name), err)
		}
	}
	return report, nil
}

func (r *checkReport) checkRun(found foundRun) error {
	run, err := found.whole()
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(client.Object{Header: run.Header, Spec: run.Spec})
	m, readErr := manifestOf(events.KindWorkflow, encoded)
	if err = cmp.Or(err, readErr); err == nil {
		m.place = found.place
		r.check(newObject(m, "", run.Metadata.Namespace))
	}
	return err
}

// check gives an object the findings of the templates that it needs, too: they are pinned whole.
func (r *checkReport) check(o *foundObject) {
	needs, missing := r.needs(o)
	checked := checkedObject{objectName: o.name(), Verdict: runsUnchanged, Unresolved: missing, Differences: slices.Clone(o.differences)}
	checked.Unsupported, checked.Warnings = r.refusalsOf(o), findingsOf(r.ownFaults(o).Warnings(), "")
	for _, template := range needs {
		for _, difference := range template.differences {
			difference.In = template.title()
			checked.Differences = append(checked.Differences, difference)
		}
	}
	if r.defaults != nil && (o.Kind == events.KindWorkflow || o.Kind == events.KindCron) {
		for _, difference := range fromargo.Differences(r.defaults, o.namespace) {
			difference.In = "workflowDefaults"
			checked.Differences = append(checked.Differences, difference)
		}
	}
	if len(checked.Unsupported) > 0 {
		checked.Verdict = unsupported
	} else if len(checked.Differences) > 0 {
		checked.Verdict = differs
	} else if len(missing) > 0 {
		checked.Verdict = unchecked
	}
	r.Objects = append(r.Objects, checked)
	r.Summary[checked.Verdict]++
}

func isRepositoryConfig(m manifest) bool {
	configMap, is := m.Value.(*corev1.ConfigMap)
	return is && configMap.Name == "artifact-repositories"
}

func (r *checkReport) checkConfig(m manifest) {
	checked := checkedConfig{Source: m.place, Keys: []fromargo.Setting{}}
	if isRepositoryConfig(m) {
		data := m.Value.(*corev1.ConfigMap).Data
		for _, key := range slices.Sorted(maps.Keys(data)) {
			setting := fromargo.Setting{Key: key, Support: fromargo.Honoured, Detail: "it is read from the cluster"}
			if _, err := spec.ReadRepository([]byte(data[key])); err != nil {
				setting.Support, setting.Detail = fromargo.Unsupported, err.Error()
			}
			checked.Keys = append(checked.Keys, setting)
		}
	} else if config, err := configOf(m); err != nil {
		r.unreadable(m.place, err)
		return
	} else {
		checked.Keys = append(checked.Keys, config.Settings...)
		r.defaults = cmp.Or(config.Defaults, r.defaults)
	}
	r.Configs = append(r.Configs, checked)
}

func (r *checkReport) unsupportedKeys() (count int) {
	for _, config := range r.Configs {
		for _, key := range config.Keys {
			if key.Support == fromargo.Unsupported {
				count++
			}
		}
	}
	return count
}

func (r *checkReport) needsWork() bool {
	return r.Summary[unsupported]+len(r.Unreadable)+r.unsupportedKeys() > 0
}

// print has the worst last, where the eye is.
func (r *checkReport) print(out io.Writer) {
	for _, verdict := range []string{runsUnchanged, unchecked, differs, unsupported} {
		for _, o := range r.Objects {
			if o.Verdict == verdict {
				o.print(out)
			}
		}
	}
	for _, config := range r.Configs {
		fmt.Fprintf(out, "\nConfigMap (%s)\n", printable(config.Source))
		var rows [][]string
		for _, key := range config.Keys {
			rows = append(rows, []string{"  " + string(key.Support), key.Key, key.Detail})
		}
		printTable(out, rows)
	}
	r.inventory.print(out)
	fmt.Fprintf(out, "\n%d objects: %d run unchanged, %d differ, %d are unsupported. Unreadable files: %d. Unsupported keys of ConfigMaps: %d.\n",
		len(r.Objects), r.Summary[runsUnchanged], r.Summary[differs], r.Summary[unsupported], len(r.Unreadable), r.unsupportedKeys())
	if count := r.Summary[unchecked]; count > 0 {
		fmt.Fprintf(out, "Unchecked for want of a template: %d.\n", count)
	}
}

func (o checkedObject) print(out io.Writer) {
	fmt.Fprintf(out, "%-11s  %s\n", o.Verdict, o.objectName)
	for _, finding := range slices.Concat(o.Unsupported, o.Differences) {
		fmt.Fprintln(out, "               "+printable(describeFinding(finding)))
	}
	for _, finding := range o.Warnings {
		fmt.Fprintln(out, "               Warning: "+printable(describeFinding(finding)))
	}
	for _, origin := range o.Unresolved {
		fmt.Fprintf(out, "               %s %q is not among the inputs, and is taken on trust\n", origin.Kind, origin.Name)
	}
}

func describeFinding(finding fromargo.Finding) string {
	line := spec.Fault{Path: finding.Path, Message: finding.Message}.String()
	if finding.In != "" {
		line = "in " + finding.In + ", " + line
	}
	if finding.Rule != "" {
		line += " [" + finding.Rule + "]"
	}
	return line
}

func (v *inventory) print(out io.Writer) {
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
