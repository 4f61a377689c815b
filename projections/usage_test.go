package projections

import (
	"bytes"
	"encoding/csv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/domain/history"
)

// coreHours is one step that has held a core and 2 GiB for that long.
func coreHours(key string, fate history.Fate, hours float64) UsageSum {
	millis := hours * 3_600_000
	return UsageSum{Keys: []string{key}, Fate: fate, Steps: 1, Time: millis, CPU: 1000 * millis, Memory: 2048 * millis}
}

func TestAReportPricesItsGroupsAndAddsUpThoseBeyondItsLimit(t *testing.T) {
	found := UsageSums{Sums: []UsageSum{
		coreHours("small", history.FateKept, 1), coreHours("large", history.FateRetried, 1), coreHours("least", history.FateFailed, 0.5),
		coreHours("large", history.FateKept, 5), coreHours("large", history.FateFailed, 2),
	}}
	query := UsageQuery{By: []Grouping{ByLabel("team")}, Limit: 1}
	report := UsageReportOf(query, found, &Prices{CPU: 1, Memory: 0.5, Currency: "EUR"})
	assert.Equal(t, Spent{Steps: 5, StepHours: 9.5, CPUHours: 9.5, MemoryGiBHours: 19, Cost: 19}, report.Total.Spent)
	assert.Equal(t, "label:team,steps,step_hours,cpu_hours,memory_gib_hours,gpu_hours,cost,"+
		"failed_steps,failed_step_hours,failed_cpu_hours,failed_memory_gib_hours,failed_gpu_hours,failed_cost,"+
		"retried_steps,retried_step_hours,retried_cpu_hours,retried_memory_gib_hours,retried_gpu_hours,retried_cost,"+
		"failed_share,retried_share,currency\n"+
		"large,3,8,8,16,0,16,1,2,2,4,0,4,1,1,1,2,0,2,0.25,0.125,EUR\n"+
		"(2 more),2,1.5,1.5,3,0,3,1,0.5,0.5,1,0,1,0,0,0,0,0,0,0.333333333333,0,EUR\n", string(report.CSV()))

	rows, err := csv.NewReader(bytes.NewReader(UsageReportOf(query, found, nil).CSV())).ReadAll()
	require.NoError(t, err)
	assert.NotContains(t, rows[0], "cost")
}

func TestNoKeyBecomesAFormula(t *testing.T) {
	for key, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "\t=1": "'\t=1", " =1": "' =1", "＝1": "'＝1",
		"a;=1": "a;'=1", "a\n=1": "a\n'=1", `a;"=1`: `a;'"=1`, "data-eng": "data-eng", `say "hi", twice`: `say "hi", twice`,
	} {
		found := UsageSums{Sums: []UsageSum{coreHours(key, history.FateKept, 1)}}
		report := UsageReportOf(UsageQuery{By: []Grouping{ByCron}, Limit: 1}, found, nil)
		rows, err := csv.NewReader(bytes.NewReader(report.CSV())).ReadAll()
		require.NoError(t, err)
		assert.Equal(t, want, rows[1][0])
	}
}

func TestAUsageQueryIsCompletedOrRefusedByItsField(t *testing.T) {
	now := time.Date(2030, 3, 31, 10, 20, 0, 0, time.UTC)
	query, err := UsageQuery{By: []Grouping{ByCron}}.Completed(now)
	require.NoError(t, err)
	assert.Equal(t, UsageQuery{
		Since: time.Date(2030, 3, 1, 10, 0, 0, 0, time.UTC), Until: time.Date(2030, 3, 31, 11, 0, 0, 0, time.UTC),
		By: []Grouping{ByNamespace, ByCron}, Limit: 1000,
	}, query)
	again, err := query.Completed(now)
	require.NoError(t, err)
	assert.Equal(t, query, again)

	byPhase, err := labels.ParseToRequirements("workflows.argoproj.io/phase=Failed")
	require.NoError(t, err)
	for want, query := range map[string]UsageQuery{
		"since: must be before until":                {Since: now.Add(time.Second)},
		`by: "team" is not one of`:                   {By: []Grouping{"team"}},
		`by: "a b" is not the key of a label`:        {By: []Grouping{ByLabel("a b")}},
		"by: has day twice":                          {By: []Grouping{ByDay, ByDay}},
		"by: has more than 4":                        {By: []Grouping{ByDay, ByHour, ByMonth, ByCron, ByTemplate}},
		"limit: must be at most 10000":               {Limit: 10_001},
		"labelSelector: workflows.argoproj.io/phase": {Labels: byPhase},
	} {
		_, err := query.Completed(now)
		assert.ErrorContains(t, err, want)
	}
}

func TestPricesAreReadOrRefusedByName(t *testing.T) {
	prices, err := ParsePrices("cpu=0.04, gpu=2.5,currency=USD")
	require.NoError(t, err)
	assert.Equal(t, &Prices{CPU: 0.04, GPU: 2.5, Currency: "USD"}, prices)
	for text, want := range map[string]string{
		"disk=1": `"disk" is not one of`, "cpu": `cpu: ""`, "cpu=-1": `cpu: "-1"`, "gpu=NaN": `gpu: "NaN"`, "gpu=Inf": `gpu: "Inf"`,
		"cpu=1,cpu=2": "cpu is given twice", "currency==1": "currency:",
	} {
		_, err := ParsePrices(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestSmallAmountsDoNotShowAsZero(t *testing.T) {
	for amount, want := range map[float64]string{0: "0", 0.0000123: "0.000012", 0.05: "0.050", 0.5: "0.50", 1234.567: "1,234.57"} {
		assert.Equal(t, want, AmountText(amount))
	}
}
