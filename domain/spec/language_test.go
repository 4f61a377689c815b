package spec_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const (
	box       = "container: {image: a}, "
	oneStep   = "steps: [[{name: a, template: echo}]], "
	firstCopy = "{name: a, template: copy, arguments: {artifacts: [{name: in, raw: {data: x}}]}}"
)

func secondCopy(source string) string {
	return "steps: [[" + firstCopy + "], [{name: b, template: copy, arguments: {artifacts: [{name: in, " + source + "}]}}]]"
}

func withInput(fields string) string { return box + "inputs: {artifacts: [{name: a, " + fields + "}]}" }

func withOutput(fields string) string {
	return box + "outputs: {artifacts: [{name: a, path: /a, " + fields + "}]}"
}

func withMetric(fields string) string {
	return box + "metrics: {prometheus: [{help: h, " + fields + "}]}"
}

var languageCases = []struct{ settings, main, want string }{
	{"", secondCopy("from: '{{steps.a.outputs.artifacts.out}}', subPath: x"), ""},
	{"", secondCopy("from: steps.a.outputs.artifacts.out"), ""},
	{"", secondCopy("from: '{{steps.a.outputs.artifacts.main-logs}}'"), ""},
	{"", secondCopy("from: '{{workflow.outputs.artifacts.any}}'"), ""},
	{"", secondCopy("from: steps.a.outputs.artifacts.oot"), `has no such output; did you mean "out"?`},
	{"", secondCopy("from: out"), "is not an artifact such as"},
	{"", secondCopy("from: '{{inputs.artifacts.x}}'"), "has no such input"},
	{"", secondCopy("fromExpression: '1 +'"), "fromExpression: unexpected token"},
	{"", secondCopy(""), "needs one of from, fromExpression and a location"},
	{"", secondCopy("s3: {key: k}, subPath: ../x"), "subPath: must not lead out"},
	{"", "steps: [[{name: a, template: copy}]]", `inputs.artifacts.in was not supplied to template "copy"`},
	{"", withInput("path: /a, optional: true"), ""},
	{"arguments: {artifacts: [{name: a, s3: {key: k}}]},", withInput("path: /a"), ""},
	{"arguments: {artifacts: [{name: a}]},", withInput("path: /a"), "needs a location or a key"},
	{"", withInput("raw: {data: x}"), "path: is required"},
	{"", withInput("path: /a, git: {}"), "git.repo: is required"},
	{"", withInput("path: /a, http: {url: 'ftp://a'}"), "url: is not an http or https address"},
	{"", withInput("path: /a, raw: {}, s3: {}"), "only one of s3, gcs, azure, http, git, raw"},
	{"", withInput("path: /a, gcs: {key: k}, azure: {blob: k}"), "only one of"},
	{"", withInput("path: /a, gcs: {bucket: b, key: k}"), ""},
	{"", withInput("path: /a, gcs: {key: k, serviceAccountKeySecret: {name: s}}"), "needs a name and a key"},
	{"", withInput("path: /a, azure: {blob: k}"), ""},
	{"", withInput("path: /a, azure: {endpoint: 'https://a.example', container: c, blob: k, useSDKCreds: true}"), ""},
	{"", withInput("path: /a, azure: {endpoint: a.example, container: c, useSDKCreds: true}"), "endpoint: must be an account's URL"},
	{"", withInput("path: /a, azure: {endpoint: 'https://a.example?sig=x', container: c, useSDKCreds: true}"), "with no query"},
	{"", withInput("path: /a, azure: {endpoint: 'https://a.example', useSDKCreds: true}"), "azure.container: is required"},
	{"", withInput("path: /a, azure: {endpoint: 'https://a.example', container: c}"), "needs accountKeySecret or useSDKCreds"},
	{"", "data: {source: {artifactPaths: {name: a, gcs: {key: k}}}, transformation: []}", ""},
	{"", "data: {source: {artifactPaths: {name: a, raw: {}}}, transformation: []}", "only a bucket can be listed"},
	{"", withInput("path: /a, raw: {}, from: x"), "from: is not for inputs"},
	{"volumes: [{name: v}],", "container: {image: a, volumeMounts: [{name: v, mountPath: /a/}]}, inputs: {artifacts: [{name: a, path: /a, raw: {}}]}",
		"is already the place of volume v"},
	{"", withOutput("git: {repo: r}"), "git: can only be read"},
	{"", withOutput("archive: {zip: {}, none: {}}"), "only one of tar, zip and none"},
	{"", withOutput("artifactGC: {strategy: Always}"), `"Always" is not one of`},
	{"", withOutput("s3: {key: '{{outputs.artifacts.b.path}}'}"), "has no such output"},
	{"templateDefaults: {sidecars: [{name: s, image: a}], daemon: true},", oneStep, ""},
	{"", oneStep + "daemon: false, serviceAccountName: a", ""},
	{"", oneStep + "resourceClaims: [{name: gpu, resourceClaimName: gpu}]", "resourceClaims: is only for templates that run a pod"},
	{"", "suspend: {duration: soon}", `"soon" is not a duration`},
	{"", "suspend: {}, outputs: {parameters: [{name: p, valueFrom: {supplied: {}}}]}", ""},
	{"", box + "outputs: {parameters: [{name: p, valueFrom: {supplied: {}}}]}", "type container comes from path alone"},
	{"arguments: {parameters: [{name: p, valueFrom: {event: payload}}]},", box, "a workflow's argument can only come from configMapKeyRef"},
	{"", box + "sidecars: [{name: wakeline-a, image: a}]", `"wakeline-a" is taken`},
	{"", "containerSet: {containers: [{name: a, image: a, dependencies: [b]}, {name: b, image: a, dependencies: [a]}]}", "dependency cycle: a -> b -> a"},
	{"", "containerSet: {containers: [{name: a, image: a, dependencies: [c]}]}", `there is no container "c"`},
	{"", "containerSet: {containers: [{name: a, image: a}]}, outputs: {artifacts: [{name: a, path: /a}]}", "needs a container named main"},
	{"", "resource: {action: get, flags: [pod], successCondition: 'status.n > 0'}, outputs: {parameters: [{name: p, valueFrom: {jqFilter: .}}]}", ""},
	{"", "resource: {action: make, manifest: 'a: b'}", `"make" is not one of`},
	{"", "resource: {action: create, manifest: 'a: b: c'}", "manifest: is not YAML or JSON"},
	{"", "resource: {action: create, manifestFrom: {artifact: {name: m}}}", "must name one of the template's input artifacts"},
	{"", "http: {url: 'https://a', headers: [{name: 'a b'}]}", "is not the name of a header"},
	{"", "data: {source: {artifactPaths: {name: a, s3: {key: k}}}, transformation: [{expression: 'data +'}]}", "expression: unexpected token"},
	{"synchronization: {semaphores: [{}]},", box, "needs either configMapKeyRef or database"},
	{"", box + "memoize: {key: k, maxAge: 1d, cache: {configMap: {name: c}}}", `maxAge: "1d" is not a duration`},
	{"", withMetric("name: a, labels: [{key: s, value: '{{status}}'}], gauge: {realtime: true, value: '{{duration}}'}"), ""},
	{"", withMetric("name: wakeline_a, counter: {value: 1}"), "are taken"},
	{"workflowMetadata: {labels: {a: 'b c'}},", box, "spec.workflowMetadata.labels: Invalid value"},
	{"volumeClaimTemplates: [{metadata: {name: v}}],", "container: {image: a, volumeMounts: [{name: v, mountPath: /v}]}", ""},
	{"volumeClaimGC: {strategy: Never},", box, `"Never" is not one of`},
}

func TestValidationOfArtifactsActionsAndSharedState(t *testing.T) {
	for _, c := range languageCases {
		assertFaults(t, c.want, validate(t, c.settings, c.main))
	}
}

// Fields that were written for different templates meet in one, as they do after a slip of indentation.
func TestWhateverValidationAcceptsIsAcceptedAgainOnceStored(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var settings, fields []string
		for _, c := range rapid.SliceOfN(rapid.SampledFrom(languageCases), 1, 3).Draw(t, "cases") {
			settings, fields = append(settings, c.settings), append(fields, "{"+c.main+"}")
		}
		documents, err := spec.ReadDocuments([]byte(manifestOf(strings.Join(settings, ""), "<<: ["+strings.Join(fields, ", ")+"]")))
		require.NoError(t, err)
		var given, stored spec.Workflow
		_ = documents[0].Decode(&given) // Two cases may give one setting twice.
		encoded, err := json.Marshal(given)
		require.NoError(t, err)
		require.Empty(t, spec.DecodeJSON(encoded, &stored))
		require.Equal(t, spec.ValidateWorkflow(&given, nil), spec.ValidateWorkflow(&stored, nil))
	})
}

func TestAResultIsCapturedForWhateverReadsIt(t *testing.T) {
	for template, want := range map[string]bool{
		secondCopy(`fromExpression: "steps.a.outputs.result == 'x' ? steps.a.outputs.artifacts.out : nil"`): true,
		secondCopy("fromExpression: steps.a.outputs.artifacts.out"):                                         false,
		oneStep + "outputs: {artifacts: [{name: o, fromExpression: steps.a.outputs.result}]}":               true,
	} {
		routine, err := spec.NewProgram(specOf(t, "{templates: [{name: m, "+template+"}]}"), nil).Routine(events.Origin{}, "m")
		require.NoError(t, err)
		assert.Equal(t, want, routine.UsesResult(routine.Call("a")), template)
	}
	for value, want := range map[string]bool{"{{outputs.result}}": true, "{{=int(outputs['result'])}}": true, "{{outputs.parameters.p}}": false} {
		template, _ := decode[spec.Template](t, "{"+withMetric(`counter: {value: "`+value+`"}`)+"}")
		assert.Equal(t, want, template.MetricsReadResult(), value)
	}
}

func TestReadRepository(t *testing.T) {
	repository, err := spec.ReadRepository([]byte("archiveLogs: true\ns3: {endpoint: 'store:9000', bucket: b, keyPrefix: p}"))
	require.NoError(t, err)
	assert.Equal(t, "p/"+spec.DefaultKeyFormat, repository.Resolved().KeyFormat)
	for text, format := range map[string]string{
		"gcs: {bucket: b}": spec.DefaultKeyFormat, "gcs: {bucket: b, keyFormat: f}": "f",
		"azure: {endpoint: 'https://a', container: c, useSDKCreds: true, blobNameFormat: f}": "f",
	} {
		repository, err := spec.ReadRepository([]byte(text))
		require.NoError(t, err)
		resolved := repository.Resolved()
		assert.Equal(t, format, resolved.KeyFormat)
		assert.Equal(t, resolved, spec.DeclareRepository(resolved).Resolved())
	}
	for text, want := range map[string]string{
		"azure: {container: c}": "azure.endpoint: is required", "gcs: {bucket: b}\ns3: {endpoint: e, bucket: b}": "only one of",
		"oss: {bucket: b}": "oss: not supported by Wakeline; use s3", "hdfs: {path: p}": "hdfs dfs",
		"artifactory: {repoURL: u}": "; use http", "plugin: {name: p}": "; use s3, gcs",
		"": "0 documents", "archiveLogs: true": "needs one of s3, gcs, azure", "gcs: {}": "gcs.bucket: is required", "s3: {bucket: b}": "s3.endpoint: is required",
		"s3: {endpoint: 'https://store', bucket: b}": "with no scheme", "s3: {endpoint: e, bucket: b, keyFormt: k}": `did you mean "keyFormat"?`,
		"s3: {endpoint: e, bucket: b, accessKeySecret: {name: a, key: k}}": "needs both",
	} {
		_, err := spec.ReadRepository([]byte(text))
		require.ErrorContains(t, err, want)
	}
}
