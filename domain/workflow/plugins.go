package workflow

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// EffectReadPlugins is owed from a workflow's first plugin step until its plugins are pinned.
const EffectReadPlugins EffectKind = "ReadPlugins"

const annotationTokenName = "workflows.argoproj.io/service-account-token.name"

var pluginsEffect = Effect{Kind: EffectReadPlugins}

// ReadPlugins gives the fact that its Answer makes. Declared are the workflow's own, which replace all ConfigMaps.
type ReadPlugins struct {
	Namespace string
	Declared  []spec.ExecutorPlugin
}

func (ReadPlugins) isAction() {}

// Candidates gives the plugins in the order in which they are offered a step, and says why it leaves any out. found has
// the labelled ConfigMaps of the workflow's namespace, and then those of Wakeline's.
func (e ReadPlugins) Candidates(found ...[]corev1.ConfigMap) (plugins []spec.ExecutorPlugin, skipped []string) {
	var set spec.PluginSet
	take := func(plugin spec.ExecutorPlugin, err error) {
		if err == nil {
			err = set.Add(plugin)
		}
		if err != nil {
			skipped = append(skipped, whySkipped(plugin, err.Error()))
		} else {
			plugins = append(plugins, plugin)
		}
	}
	for _, plugin := range e.Declared {
		plugin.Metadata.Namespace = ""
		take(plugin, nil)
	}
	named := map[string]bool{}
	for _, ofNamespace := range found {
		byName := func(a, b corev1.ConfigMap) int { return strings.Compare(a.Name, b.Name) }
		for _, configMap := range slices.SortedFunc(slices.Values(ofNamespace), byName) {
			// A namespace's broken plugin still hides Wakeline's of that name, which its steps were not written for.
			if plugin, err := spec.ReadPlugin(&configMap); !named[plugin.Metadata.Name] {
				named[plugin.Metadata.Name] = true
				take(plugin, err)
			}
		}
	}
	return plugins, skipped[:min(len(skipped), spec.MaxPlugins)]
}

// AccountOf names the service account whose token a plugin asks for, or gives "".
func AccountOf(plugin spec.ExecutorPlugin) string {
	if !plugin.Spec.Sidecar.AutomountServiceAccountToken {
		return ""
	}
	return plugin.Metadata.Name + spec.PluginSuffix
}

// Answer gives the event for the candidates. accounts has, by name, those of their service accounts that exist.
func (e ReadPlugins) Answer(
	plugins []spec.ExecutorPlugin, skipped []string, accounts map[string]*corev1.ServiceAccount,
) events.PluginsRead {
	read := events.PluginsRead{Skipped: skipped}
	for _, plugin := range plugins {
		pinned := events.Plugin{
			Name: plugin.Metadata.Name, Namespace: plugin.Metadata.Namespace,
			Container: must(json.Marshal(plugin.Spec.Sidecar.Container)),
		}
		switch name := AccountOf(plugin); {
		case name == "":
		case accounts[name] == nil:
			why := fmt.Sprintf("it asks for a token, and namespace %s has no service account %q", e.Namespace, name)
			read.Skipped = append(read.Skipped, whySkipped(plugin, why))
			continue
		default:
			pinned.TokenSecret = tokenSecretOf(accounts[name])
		}
		read.Plugins = append(read.Plugins, pinned)
	}
	if len(read.Plugins) == 0 {
		read.Problem = cmp.Or(strings.Join(read.Skipped, "; "), fmt.Sprintf(
			"there is no executor plugin: the workflow has no executorPlugins, and neither namespace %s nor Wakeline's has "+
				"a ConfigMap with the label %s=%s", e.Namespace, spec.LabelConfigMapType, spec.TypeExecutorPlugin))
	}
	return read
}

func whySkipped(plugin spec.ExecutorPlugin, why string) string {
	const most = 512
	name := strings.TrimPrefix(plugin.Metadata.Namespace+"/"+expression.Abbreviate(plugin.Metadata.Name), "/")
	why = strings.Join(strings.Fields(strings.ReplaceAll(why, "\n", "; ")), " ")
	return fmt.Sprintf("the executor plugin %s is not used: %s", name, strings.ToValidUTF8(why[:min(len(why), most)], ""))
}

// tokenSecretOf looks where Argo does, since a pod can be given a second account's token only as a Secret.
func tokenSecretOf(account *corev1.ServiceAccount) string {
	if len(account.Secrets) > 0 {
		return account.Secrets[0].Name
	}
	return cmp.Or(account.Annotations[annotationTokenName], account.Name+".service-account-token")
}

type readPlugins struct{}

func (readPlugins) traits() Traits { return Traits{Kind: EffectReadPlugins, Queue: QueueLookups} }

func (readPlugins) due(s *State, _ time.Time, limit int) []string {
	return s.lookups.due(EffectReadPlugins, limit)
}

func (readPlugins) owed(s *State, target string, _ time.Time) bool {
	return s.lookups.open.Has(Effect{EffectReadPlugins, target})
}

func (readPlugins) prepare(s *State, _ string, _ pod.Settings, _ time.Time) (Action, error) {
	path := field.NewPath("spec", "executorPlugins")
	declared, err := renderLeniently(s.scopes.ofWorkflow(s.StartedAt), s.Program.Spec.ExecutorPlugins, path)
	return ReadPlugins{Namespace: s.Stream.Namespace, Declared: declared}, err
}

func (readPlugins) refused(s *State, failure EffectFailed) {
	s.journal.Emit(events.PluginsRead{Problem: failure.Error})
}

// awaitPlugins holds a drafted plugin step back until the plugins are pinned, and refuses it if there are none.
func (lk *lookups) awaitPlugins(n *Node) error {
	switch {
	case len(n.routine.Plugin) == 0:
		return nil
	case lk.plugins != nil && lk.plugins.Problem != "":
		return errors.New(lk.plugins.Problem)
	case lk.plugins != nil:
		return nil
	}
	waiter := n.asker().owner
	if n.IsAttempt() {
		waiter = n.Parent // A retry of the workflow has reopened it.
	}
	return lk.await(pluginsEffect, waiter, func(node string) events.Event { return events.PluginsRequested{Node: node} })
}

func (pb *podBuilder) warnOfPlugins(n *Node) {
	if n.Type == events.NodePlugin {
		for _, why := range pb.lookups.plugins.Skipped {
			pb.warn(n, why)
		}
	}
}

// addPlugins gives a plugin step's request what its plugins are told.
func (pb *podBuilder) addPlugins(n *Node, request *pod.Request) {
	if n.Type == events.NodePlugin && pb.lookups.plugins != nil {
		request.Plugins, request.Parameters = pb.lookups.plugins.Plugins, n.Inputs
	}
}

// valuesOfPlugin takes all that a plugin has given, declared or not, as Argo does. A declared value stands in for one
// that it has left out.
func (ou *outputRules) valuesOfPlugin(n *Node, report podReport) (outputs events.Outputs, problem string) {
	if err := ou.checkRoom(0); err != nil {
		return outputs, err.Error()
	}
	outputs.Result = report.outputs.Result
	others := maps.Clone(report.outputs.Parameters)
	for _, declared := range n.routine.Outputs.Parameters.Parameters {
		scope := ou.scopes.ofNode(n, n.StartedAt, "outputs."+declared.Name)
		value, produced := others[declared.Name]
		delete(others, declared.Name)
		if own := cmp.Or(declared.Value, cmp.Or(declared.ValueFrom, &spec.ValueFrom{}).Default); !produced && own != nil {
			rendered, err := scope.Render(*own, expression.Lenient)
			value, produced = rendered, err == nil
		}
		if produced {
			outputs.Parameters = append(outputs.Parameters, output(declared, value, scope))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		outputs.Parameters = append(outputs.Parameters, events.Parameter{Name: name, Value: others[name]})
	}
	return outputs, ""
}
