package pages

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/projections"
)

func TestTheOperatorsLinksAreFilledInAndStayLinks(t *testing.T) {
	r := submit(t, `{entrypoint: main, arguments: {parameters: [{name: to, value: "javascript:alert(1)"}]},
		templates: [{name: main, container: {image: a, command: [a]}}]}`)
	frame := frameAt("node=w")
	frame.Additions.Links = []projections.OutsideLink{
		{Name: "Run", Scope: "workflow", URL: "https://a.test/${metadata.namespace}/${metadata.name}/${workflow.spec.entrypoint}"},
		{Name: "Pod", Scope: "pod-logs", URL: "https://b.test/${metadata.name}/${status.finishedAt}/${workflow.absent}/end"},
		{Name: "Given", Scope: "workflow", URL: "${workflow.spec.arguments.parameters.0.value}"},
		{Name: "Help", Scope: "chat", URL: "https://c.test/", Target: "help"},
		{Name: "Elsewhere", Scope: "workflow-list", URL: "https://d.test/"},
	}
	document := render(t, Workflow(frame, Run{State: r.State, History: r.History}, nil))
	for _, want := range []string{
		`href="https://a.test/default/w/main"`, `href="https://b.test/w/null//end"`, `href="https://c.test/" target="help"`,
		`href="#ZgotmplZ"`,
	} {
		assert.Contains(t, document, want)
	}
	assert.NotContains(t, document, "d.test")
	assert.Contains(t, render(t, Workflows(frame, Found{})), "https://d.test/")
}

func TestTheOperatorsColumnsShowLabelsAndAnnotations(t *testing.T) {
	frame := frameAt("")
	frame.Additions.Columns = []projections.MetadataColumn{
		{Name: "Team", Type: "label", Key: "team"}, {Name: "Ticket", Type: "annotation", Key: "example.com/ticket"},
	}
	listing := projections.Listing{
		Labels: map[string]string{"team": "data"}, Manifest: json.RawMessage(`{"metadata": {"annotations": {"example.com/ticket": "<7>"}}}`),
	}
	document := render(t, Workflows(frame, Found{Listings: []projections.Listing{listing}}))
	assert.Regexp(t, `>Team</th><th[^>]*>Ticket</th>`, document)
	assert.Regexp(t, `>data</td><td[^>]*>&lt;7&gt;</td>`, document)
}
