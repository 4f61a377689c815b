package fromargo_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/fromargo"
)

func supportOf(t *testing.T, data map[string]string) (*fromargo.Config, map[string]string) {
	config, err := fromargo.ReadConfig(&corev1.ConfigMap{Data: data})
	require.NoError(t, err)
	support := map[string]string{}
	for _, setting := range config.Settings {
		support[setting.Key] = string(setting.Support) + " " + setting.Value
	}
	return config, support
}

func TestBothFormsOfTheConfigMapAreReadAlike(t *testing.T) {
	separate, whole := map[string]string{
		"parallelism":          "7",
		"artifactRepository":   "{s3: {endpoint: store.test, bucket: b}}",
		"workflowDefaults":     "{spec: {serviceAccountName: runner}}",
		"persistence":          "{archive: true, archiveTTL: 30d}",
		"workflowRestrictions": "{templateReferencing: Secure}",
		"workflowEvents":       "{enabled: false}",
		"mainContainer":        "{imagePullPolicy: Always}",
		"instanceID":           "old",
		"paralelism":           "3",
		"links":                "",
	}, ""
	for key, value := range separate {
		whole += key + ": " + value + "\n"
	}
	for _, data := range []map[string]string{separate, {"config": whole}} {
		config, support := supportOf(t, data)
		assert.Equal(t, map[string]string{
			"parallelism": "honoured 7", "artifactRepository": "honoured ", "workflowDefaults": "honoured ",
			"persistence.archive": "not needed ", "persistence.archiveTTL": "honoured 30d", "workflowEvents.enabled": "honoured false",
			"workflowRestrictions.templateReferencing": "honoured true", "mainContainer": `honoured {"imagePullPolicy":"Always"}`, "instanceID": "not needed ",
			"paralelism": "unsupported ", "links": "not needed ",
		}, support)
		assert.Equal(t, "b", config.Repository.S3.Bucket)
		assert.Equal(t, "runner", config.Defaults.Spec.ServiceAccountName)
	}
}

func TestWhatTheConfigMapSaysOfWorkloadsBecomesFlags(t *testing.T) {
	config, support := supportOf(t, map[string]string{
		"images": "{app: {cmd: [run]}}", "podGCDeleteDelayDuration": "0s", "resourceRateLimit": "{limit: 2.5, burst: 4}",
		"retentionPolicy": "{completed: 10, failed: 3}", "nodeEvents": "{sendAsPod: true}",
		"links": "[{name: a, scope: pod, url: b}]", "columns": "[{name: a, key: b}]",
	})
	assert.Equal(t, map[string]string{
		"images": "honoured ", "podGCDeleteDelayDuration": "honoured 0s",
		"resourceRateLimit.limit": "honoured 2.5", "resourceRateLimit.burst": "honoured 4",
		"retentionPolicy": "honoured succeeded=10,failed=3,errored=0",
		"links":           `honoured [{"name":"a","scope":"pod","url":"b"}]`, "columns": "not needed ",
		"nodeEvents.enabled": "honoured true", "nodeEvents.sendAsPod": "honoured true",
	}, support)
	assert.Equal(t, []string{"run"}, config.Images["app"].Cmd)
}

func TestAKeyWhoseValueCannotBeHonouredIsUnsupported(t *testing.T) {
	for key, value := range map[string]string{
		"artifactRepository": "oss: {bucket: b}", "parallelism": "-1", "workflowDefaults": "spec: {volumeClaimGC: {strategi: a}}", "executor": "[1]",
		"mainContainer": "imag: a", "podGCDeleteDelayDuration": "1d", "resourceRateLimit": "limit: 1", "retentionPolicy": "failed: -1",
		"images": "a: {command: [b]}", "nodeEvents": "enable: true",
	} {
		config, _ := supportOf(t, map[string]string{key: value})
		require.Len(t, config.Settings, 1, key)
		assert.Equal(t, fromargo.Unsupported, config.Settings[0].Support, key)
	}
	_, err := fromargo.ReadConfig(&corev1.ConfigMap{Data: map[string]string{"config": "parallelism: 1", "links": "[]"}})
	assert.EqualError(t, err, "data.config: must be the only key")
}
