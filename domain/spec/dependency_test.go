package spec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
)

func TestFaultsOfDependencies(t *testing.T) {
	decode := func(annotations, body string, into any) {
		documents, err := spec.ReadDocuments([]byte("{metadata: {name: c, annotations: {" + annotations + "}}, spec: {" + body + "}}"))
		require.NoError(t, err)
		require.NoError(t, documents[0].Decode(into).Err())
	}
	cron := func(annotations string) spec.Faults {
		var manifest spec.CronWorkflow
		decode(annotations, "schedules: ['@daily'], workflowSpec: {entrypoint: a, templates: [{name: a, suspend: {}}]}", &manifest)
		return spec.ValidateCron(&manifest, nil)
	}
	binding := func(annotations, selector string) spec.Faults {
		var manifest spec.WorkflowEventBinding
		decode(annotations, "event: {selector: '"+selector+"'}", &manifest)
		return spec.ValidateBinding(&manifest)
	}
	const follows = "wakeline.io/event: run-ended"
	assert.Empty(t, cron("wakeline.io/wait-for: 'a, b.c,a', wakeline.io/wait-timeout: 90m"))
	assert.Empty(t, binding(follows, `payload.labels.team == "data" && payload["phase"] == "Failed" && discriminator == "run-ended"`))

	for want, faults := range map[string]spec.Faults{
		`[wakeline.io/wait-for]: "a b" is not the name of a cron`:    cron("wakeline.io/wait-for: a b"),
		`[wakeline.io/wait-for]: "ns/a" is not the name of a cron`:   cron("wakeline.io/wait-for: ns/a"),
		"a cron cannot wait for itself":                              cron("wakeline.io/wait-for: 'a,c'"),
		"can name at most 20 crons":                                  cron("wakeline.io/wait-for: 'a,b,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v'"),
		`[wakeline.io/wait-timeout]: "1d" is not a duration`:         cron("wakeline.io/wait-for: a, wakeline.io/wait-timeout: 1d"),
		`[wakeline.io/wait-timeout]: "-1h" is not a duration`:        cron("wakeline.io/wait-for: a, wakeline.io/wait-timeout: -1h"),
		"[wakeline.io/event]: is only for a WorkflowEventBinding":    cron(follows),
		"[wakeline.io/wait-for]: is only for a CronWorkflow":         binding("wakeline.io/wait-for: a", "true"),
		`[wakeline.io/event]: "ended" must be run-ended`:             binding("wakeline.io/event: ended", "true"),
		`spec.event.selector: the payload of a run's end has no "x"`: binding(follows, `payload.x == 1`),
		"a run's end has no headers":                                 binding(follows, `metadata["x-a"] == []`),
	} {
		assert.ErrorContains(t, faults.Err(), want)
	}
	for want, faults := range map[string]spec.Faults{
		"does nothing without wakeline.io/wait-for": cron("wakeline.io/wait-timeout: 1h"),
		"sees only posted events":                   binding("", `discriminator == "run-ended"`),
	} {
		require.NoError(t, faults.Err())
		assert.Contains(t, faults.Warnings().Error(), want)
	}
}
