package controller

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// PluginSource is the part of a Cluster that executor plugins are read from.
type PluginSource interface {
	// ConfigMapsOfType gives those of a namespace that have the value in their label spec.LabelConfigMapType.
	ConfigMapsOfType(ctx context.Context, namespace, value string) ([]corev1.ConfigMap, error)
	// ServiceAccount gives nil for one that does not exist.
	ServiceAccount(ctx context.Context, namespace, name string) (*corev1.ServiceAccount, error)
}

// readPlugins looks in the workflow's namespace and then in Wakeline's own, unless the workflow declares its plugins.
func readPlugins(ctx context.Context, source PluginSource, own string, e workflow.ReadPlugins) (events.PluginsRead, error) {
	var found [][]corev1.ConfigMap
	for _, namespace := range slices.Compact([]string{e.Namespace, own}) {
		if namespace == "" || len(e.Declared) > 0 {
			break
		}
		labelled, err := source.ConfigMapsOfType(ctx, namespace, spec.TypeExecutorPlugin)
		if err != nil {
			return events.PluginsRead{}, err
		}
		found = append(found, labelled)
	}
	plugins, skipped := e.Candidates(found...)
	accounts := map[string]*corev1.ServiceAccount{}
	for _, plugin := range plugins {
		name := workflow.AccountOf(plugin)
		if name == "" {
			continue
		}
		account, err := source.ServiceAccount(ctx, e.Namespace, name)
		if err != nil {
			return events.PluginsRead{}, err
		}
		accounts[name] = account
	}
	return e.Answer(plugins, skipped, accounts), nil
}
