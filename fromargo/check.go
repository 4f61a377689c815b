package fromargo

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/client/manifestfile"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// The verdicts.
const (
	VerdictUnchanged = "unchanged"
	// VerdictUnchecked has no finding, but needs a template that is not among the inputs.
	VerdictUnchecked   = "unchecked"
	VerdictDiffers     = "differs"
	VerdictUnsupported = "unsupported"
)

// Report is the outcome of a Check.
type Report struct {
	Objects []CheckedObject `json:"objects"`
	Configs []CheckedConfig `json:"configs,omitempty"`
	*Inventory
	// Defaults are the differences of workflowDefaults, which every workflow and cron inherits.
	Defaults []Finding `json:"workflowDefaults,omitempty"`
	// Causes tally the findings, the gravest first.
	Causes []Cause `json:"causes"`
	// Reuse has the templates that would gain most from workers.
	Reuse []ReuseAdvice `json:"reuse,omitempty"`
	// Summary counts the objects by their verdict.
	Summary map[string]int `json:"summary"`

	tally tally
	reuse reuseTally
	// firstRuns has the run that was the first with some findings, among those of one generateName.
	firstRuns map[string]ObjectName
}

// CheckedObject is the verdict on one manifest or run.
type CheckedObject struct {
	ObjectName
	Verdict     string    `json:"verdict"`
	Unsupported []Finding `json:"unsupported,omitempty"`
	Differences []Finding `json:"differences,omitempty"`
	// Warnings are of what does nothing under Argo either, or need not be reached. They leave the verdict as it is.
	Warnings []Finding `json:"warnings,omitempty"`
	// Inherits names the templates, or workflowDefaults, whose findings count for it too. They are given only there.
	Inherits []string `json:"inherits,omitempty"`
	// SameAs is set on a run in the place of its findings, if an earlier run of the same manifest has given them.
	SameAs *ObjectName `json:"sameAs,omitempty"`
	// Unresolved are the templates that it needs and that are not among the inputs. They are taken on trust.
	Unresolved []events.Origin `json:"unresolved,omitempty"`
}

// CheckedConfig says what becomes of each key of a ConfigMap of Argo's.
type CheckedConfig struct {
	Source string    `json:"source"`
	Keys   []Setting `json:"keys"`
}

// Check says what runs unchanged, what differs and what is unsupported. configFile may be empty.
func Check(ctx context.Context, from Source, configFile string, mostRuns int) (*Report, error) {
	found, err := from.objects(ctx)
	if err != nil {
		return nil, err
	}
	if configFile != "" {
		config, err := FindConfig(configFile)
		if err != nil {
			return nil, fmt.Errorf("--argo-config: %w", err)
		}
		isSame := func(m manifestfile.Manifest) bool { return m.Place == config.Place }
		found.configs = append(slices.DeleteFunc(found.configs, isSame), config)
	}
	summary := map[string]int{VerdictUnchanged: 0, VerdictDiffers: 0, VerdictUnsupported: 0}
	report := &Report{Inventory: found, Objects: []CheckedObject{}, Summary: summary, firstRuns: map[string]ObjectName{}}
	report.reuse = reuseTally{}
	for _, config := range found.configs {
		report.checkConfig(config)
	}
	for _, object := range found.Objects {
		report.check(object)
		report.reuse.addManifest(found, object)
	}
	checked := 0
	for run, err := range from.runs(ctx) {
		if err != nil {
			return nil, err
		}
		if run.listed.Metadata.Labels[spec.LabelCron] != "" {
			found.PassedOver["run of a cron"]++
			continue
		}
		checked++
		if checked > mostRuns {
			found.Warnings = append(found.Warnings, fmt.Sprintf("only %d runs are checked; --runs checks more", mostRuns))
			break
		}
		err = report.checkRun(run)
		if IsOutage(err) {
			return nil, err
		} else if err != nil {
			found.unreadable(cmp.Or(run.place, run.listed.Metadata.Name), err)
		}
	}
	report.Causes, report.Reuse = report.tally.causes(), report.reuse.best()
	return report, nil
}

func (r *Report) checkRun(found foundRun) error {
	run, err := found.whole()
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(client.Object{Header: run.Header, Spec: run.Spec})
	if err != nil {
		return err
	}
	m, err := manifestfile.FromJSON(events.KindWorkflow, encoded)
	if err != nil {
		return err
	}
	m.Place = found.place
	object := NewObject(m, "", run.Metadata.Namespace)
	r.check(object)
	r.reuse.addRun(r.Inventory, object, run.Status)
	return nil
}

// check gives an object its own findings. Those of the templates that it needs count for its verdict, since they are
// pinned whole.
func (r *Report) check(o *Object) {
	needs, missing := r.Needs(o)
	own := r.ownFindings(o)
	checked := CheckedObject{
		ObjectName: o.name(), Verdict: VerdictUnchanged, Unresolved: missing,
		Unsupported: own.unsupported, Differences: own.differences, Warnings: own.warnings,
	}
	all := own
	inherit := func(source string, from findingSet) {
		if len(from.unsupported)+len(from.differences) > 0 {
			checked.Inherits, all = append(checked.Inherits, source), all.with(from)
		}
	}
	for _, template := range needs {
		inherit(template.title(), r.ownFindings(template))
	}
	if r.defaults != nil && (o.Kind == events.KindWorkflow || o.Kind == events.KindCron) {
		inherit("workflowDefaults", r.findingsOfDefaults(o.namespace))
	}
	switch {
	case len(all.unsupported) > 0:
		checked.Verdict = VerdictUnsupported
	case len(all.differences) > 0:
		checked.Verdict = VerdictDiffers
	case len(missing) > 0:
		checked.Verdict = VerdictUnchecked
	}
	checked.SameAs = r.earlierRunWith(o, own)
	if checked.SameAs != nil {
		checked.Unsupported, checked.Differences, checked.Warnings = nil, nil, nil
	} else {
		r.tally.addFindings(own)
	}
	r.tally.addObject(all)
	r.Objects = append(r.Objects, checked)
	r.Summary[checked.Verdict]++
}

func (r *Report) ownFindings(o *Object) findingSet {
	return findingSet{
		unsupported: distinct(findingsOf(r.notInherited(o, spec.Faults.Refusals), "")),
		differences: distinct(o.differences),
		warnings:    distinct(findingsOf(r.notInherited(o, spec.Faults.Warnings), "")),
	}
}

// findingsOfDefaults also adds to the report those that are new.
func (r *Report) findingsOfDefaults(namespace string) findingSet {
	differences := Differences(r.defaults, namespace)
	for _, difference := range differences {
		if !slices.Contains(r.Defaults, difference) {
			r.Defaults = append(r.Defaults, difference)
			r.tally.addFindings(findingSet{differences: []Finding{difference}})
		}
	}
	return findingSet{differences: differences}
}

// earlierRunWith gives nil for the first, which it remembers.
func (r *Report) earlierRunWith(o *Object, found findingSet) *ObjectName {
	meta := o.Header.Metadata
	if meta.UID == "" || meta.GenerateName == "" || len(found.unsupported)+len(found.differences)+len(found.warnings) == 0 {
		return nil
	}
	key := fmt.Sprint(o.namespace, " ", meta.GenerateName, found)
	if first, isKnown := r.firstRuns[key]; isKnown {
		return &first
	}
	r.firstRuns[key] = o.name()
	return nil
}

func isRepositoryConfig(m manifestfile.Manifest) bool {
	configMap, is := m.Value.(*corev1.ConfigMap)
	return is && configMap.Name == "artifact-repositories"
}

func isPluginConfig(m manifestfile.Manifest) bool {
	configMap, is := m.Value.(*corev1.ConfigMap)
	return is && configMap.Labels[spec.LabelConfigMapType] == spec.TypeExecutorPlugin
}

func settingOfPlugin(configMap *corev1.ConfigMap) Setting {
	setting := Setting{Key: "sidecar.container", Support: Honoured, Detail: "it is read from the cluster"}
	if _, err := spec.ReadPlugin(configMap); err != nil {
		setting.Support, setting.Detail = Unsupported, err.Error()
	}
	return setting
}

func (r *Report) checkConfig(m manifestfile.Manifest) {
	checked := CheckedConfig{Source: m.Place, Keys: []Setting{}}
	if isRepositoryConfig(m) {
		data := m.Value.(*corev1.ConfigMap).Data
		for _, key := range slices.Sorted(maps.Keys(data)) {
			setting := Setting{Key: key, Support: Honoured, Detail: "it is read from the cluster"}
			if _, err := spec.ReadRepository([]byte(data[key])); err != nil {
				setting.Support, setting.Detail = Unsupported, err.Error()
			}
			checked.Keys = append(checked.Keys, setting)
		}
	} else if isPluginConfig(m) {
		checked.Keys = append(checked.Keys, settingOfPlugin(m.Value.(*corev1.ConfigMap)))
	} else if config, err := ConfigOf(m); err != nil {
		r.unreadable(m.Place, err)
		return
	} else {
		checked.Keys = append(checked.Keys, config.Settings...)
		r.defaults = cmp.Or(config.Defaults, r.defaults)
	}
	r.Configs = append(r.Configs, checked)
}

// UnsupportedKeys counts those of all ConfigMaps.
func (r *Report) UnsupportedKeys() (count int) {
	for _, config := range r.Configs {
		for _, key := range config.Keys {
			if key.Support == Unsupported {
				count++
			}
		}
	}
	return count
}

// NeedsWork reports whether anything is unsupported or cannot be read.
func (r *Report) NeedsWork() bool {
	return r.Summary[VerdictUnsupported]+len(r.Unreadable)+r.UnsupportedKeys() > 0
}

// isControllerConfig goes by the name, which Argo's Helm chart gives a prefix.
func isControllerConfig(m manifestfile.Manifest) bool {
	configMap, is := m.Value.(*corev1.ConfigMap)
	return is && strings.HasSuffix(configMap.Name, "workflow-controller-configmap")
}

// FindConfig gives a file's only manifest, or else the controller's ConfigMap among several.
func FindConfig(path string) (manifestfile.Manifest, error) {
	manifests, err := manifestfile.Read(os.Stdin, []string{path})
	if err != nil {
		return manifestfile.Manifest{}, err
	}
	if len(manifests) > 1 {
		manifests = slices.DeleteFunc(manifests, func(m manifestfile.Manifest) bool { return !isControllerConfig(m) })
	}
	if len(manifests) != 1 || manifests[0].Kind != "ConfigMap" {
		return manifestfile.Manifest{}, fmt.Errorf("%s must hold one ConfigMap, that of Argo's controller", path)
	}
	return manifests[0], nil
}

// ConfigOf reads what FindConfig has found.
func ConfigOf(m manifestfile.Manifest) (*Config, error) {
	if len(m.DecodeFaults) > 0 {
		return nil, m.DecodeFaults
	}
	return ReadConfig(m.Value.(*corev1.ConfigMap))
}
