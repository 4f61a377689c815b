package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

const (
	alertsFile    = "../../deploy/helm/wakeline/files/alerts.yaml"
	dashboardFile = "../../deploy/helm/wakeline/files/dashboard.json"
	alertTests    = "testdata/alerts_test.yaml"
)

func onPathOrSkip(t *testing.T, program string) string {
	path, err := exec.LookPath(program)
	if err != nil {
		t.Skipf("%s is not on PATH", program)
	}
	return path
}

func textOf(t *testing.T, path string) string {
	read, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(read)
}

// scraper is a real Prometheus that has the alert rules.
type scraper struct {
	t       *testing.T
	address string
}

func startScraper(t *testing.T, server string) scraper {
	program, folder := onPathOrSkip(t, "prometheus"), t.TempDir()
	rules, err := filepath.Abs(alertsFile)
	require.NoError(t, err)
	config := filepath.Join(folder, "prometheus.yaml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [%q], scrape_configs: [
		{job_name: wakeline, authorization: {credentials: test}, static_configs: [{targets: [%q], labels: {namespace: wakeline}}]}]}`,
		rules, strings.TrimPrefix(server, "http://")), 0o600))
	s := scraper{t, fmt.Sprint("127.0.0.1:", harness.FreePort(t))}
	process := exec.Command(program, "--config.file", config, "--storage.tsdb.path", folder, "--web.listen-address", s.address, "--log.level", "error")
	process.Stderr = t.Output()
	require.NoError(t, process.Start())
	t.Cleanup(func() {
		require.NoError(t, process.Process.Kill())
		require.Error(t, process.Wait())
	})
	s.await("wakeline_database_up == 1")
	return s
}

// finds reports whether a query gives a number. It must be valid.
func (s scraper) finds(query string) bool {
	response, err := http.Get("http://" + s.address + "/api/v1/query?query=" + url.QueryEscape(query))
	if err != nil {
		return false // It is starting.
	}
	var answer struct {
		Error string
		Data  struct {
			Result []struct{ Value [2]json.RawMessage }
		}
	}
	err = errors.Join(json.NewDecoder(response.Body).Decode(&answer), response.Body.Close())
	if response.StatusCode == http.StatusServiceUnavailable {
		return false
	}
	require.NoError(s.t, err)
	require.Empty(s.t, answer.Error, query)
	for _, series := range answer.Data.Result {
		if string(series.Value[1]) != `"NaN"` {
			return true
		}
	}
	return false
}

func (s scraper) await(query string) {
	s.t.Helper()
	harness.Eventually(s.t, "Prometheus has data for "+query, func() bool { return s.finds(query) })
}

type alertRule struct{ Alert, Expr string }

func alertRules(t *testing.T) (rules []alertRule) {
	var file struct{ Groups []struct{ Rules []alertRule } }
	require.NoError(t, yaml.Unmarshal([]byte(textOf(t, alertsFile)), &file))
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	require.NotEmpty(t, rules)
	return rules
}

func TestMetricsAlertsPassPromtool(t *testing.T) {
	t.Parallel()
	for _, arguments := range [][]string{{"check", "rules", alertsFile}, {"test", "rules", alertTests}} {
		said, err := exec.Command(onPathOrSkip(t, "promtool"), arguments...).CombinedOutput()
		require.NoError(t, err, "%s", said)
	}
}

func TestMetricsAlertsEachHaveATestAndInstructions(t *testing.T) {
	for _, rule := range alertRules(t) {
		assert.True(t, strings.Contains(textOf(t, alertTests), `alertname="`+rule.Alert+`"`), "%s fires in no test", rule.Alert)
		assert.True(t, strings.Contains(textOf(t, "../../docs/operations.md"), "### "+rule.Alert+"\n"), "%s has no instructions", rule.Alert)
	}
}

func TestMetricsFillTheDashboardAndRaiseNoAlertInHealthyUse(t *testing.T) {
	onPathOrSkip(t, "prometheus")
	m := startDev(t)
	prometheus := startScraper(t, m.Client.Server)
	cron := func(name, settings, template string) {
		m.Apply(fmt.Sprintf(`{kind: CronWorkflow, metadata: {name: %s}, spec: {%s, workflowSpec: {entrypoint: main, templates: [{name: main, %s}]}}}`, name, settings, template))
	}
	cron("often", `schedules: ["@every 3s"], concurrencyPolicy: Forbid`, `container: {image: a, command: ["true"]}`)
	cron("slow", `schedules: ["@every 2s"], concurrencyPolicy: Forbid`, `suspend: {}`)
	cron("unwanted", `schedules: ["@every 2s"], when: "false"`, `suspend: {}`)
	m.Apply(onePod("brief", "ttlStrategy: {secondsAfterCompletion: 1},", "exit 1"))
	m.Until(workflows, "brief", harness.Has[events.TTLExpired](1))
	prometheus.await(`wakeline_cron_skipped_ticks{cron="slow",reason="blocked"} > 1`)
	prometheus.await(`wakeline_cron_skipped_ticks{cron="unwanted",reason="when"} > 1`)

	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(textOf(t, dashboardFile)), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	variables := strings.NewReplacer("$job", "wakeline", "$namespace", "wakeline", "$__rate_interval", "5m")
	for _, panel := range dashboard.Panels {
		assert.Equal(t, panel.Type == "row", len(panel.Targets) == 0, panel.Title)
		for _, target := range panel.Targets {
			prometheus.await(variables.Replace(target.Expr))
		}
	}
	for _, rule := range alertRules(t) {
		for _, metric := range regexp.MustCompile(`wakeline_\w+`).FindAllString(rule.Expr, -1) {
			prometheus.await(metric)
		}
		// A machine that is busy enough misses a tick, until the next.
		harness.Eventually(t, rule.Alert+" is quiet", func() bool { return !prometheus.finds(rule.Expr) })
	}

	response, _ := m.SendWith(http.MethodGet, "/metrics", http.Header{}, "")
	assert.Equal(t, http.StatusUnauthorized, response.Status)
	m.Stop()
	prometheus.await(`ALERTS{alertname="WakelineDown"}`)
}
