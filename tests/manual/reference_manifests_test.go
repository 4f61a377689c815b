package manual

import (
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/builtin"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
)

const manifestsIntroduction = "This page has every field of every kind of manifest. A field that is not here is refused.\n\n" +
	"Editors that use the YAML language server, such as VS Code and Neovim, complete and check a manifest whose first line names\n" +
	"[the JSON Schema](manifest.schema.json). Give the path of that file, or `/schema.json` of your service, which needs no token:\n\n" +
	"```yaml\n# yaml-language-server: $schema=http://127.0.0.1:2746/schema.json\n```\n\n" +
	"The schema knows the fields and their types. `wakeline lint` [checks the rest](../validation.md)."

// fieldTables lists the definitions in the order in which they are first met.
type fieldTables struct{ met []string }

var titlesOfOtherPackages = strings.NewReplacer("events.Header", "ArtifactHeader", "events.", "", "notification.", "Notifier")

func (f *fieldTables) typeOf(schema *spec.Schema) string {
	name := strings.TrimPrefix(schema.Ref, spec.DefinitionPrefix)
	switch own, isKubernetes := strings.CutPrefix(name, spec.KubernetesPrefix); {
	case isKubernetes:
		return "Kubernetes' " + own
	case strings.HasPrefix(name, "struct"):
		return "`{}`"
	case name != "":
		if !slices.Contains(f.met, name) {
			f.met = append(f.met, name)
		}
		return linkTo(titlesOfOtherPackages.Replace(name))
	case schema.Items != nil:
		return "list of " + f.typeOf(schema.Items)
	case schema.AdditionalProperties != nil:
		return "map of " + f.typeOf(schema.AdditionalProperties)
	case len(schema.Type) == 0:
		return "value"
	}
	return schema.Type[0]
}

func manifestsReference() string {
	page, schema, tables := newPage("Manifest fields", manifestsIntroduction), spec.ManifestSchema(), fieldTables{}
	var kinds [][]string
	for _, kind := range schema.AllOf {
		kinds = append(kinds, []string{quoted(kind.If.Properties["kind"].Enum...), tables.typeOf(kind.Then)})
	}
	page.table([]string{"`kind`", "Its fields"}, kinds)
	for i := 0; i < len(tables.met); i++ {
		properties := schema.Definitions[tables.met[i]].Properties
		var rows, unread [][]string
		var inherited []string
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			switch field := properties[name]; {
			case field.DoNotSuggest:
				unread = append(unread, []string{quoted(name), "", field.Description})
			case field.Description == "":
				inherited = append(inherited, name)
			default:
				rows = append(rows, []string{quoted(name), tables.typeOf(field), field.Description})
			}
		}
		page.paragraph("## %s", titlesOfOtherPackages.Replace(tables.met[i]))
		page.table([]string{"Field", "Type", "Meaning"}, append(rows, unread...))
		if len(inherited) > 0 {
			page.paragraph("It also has the fields of Kubernetes' Container: %s.", quoted(inherited...))
		}
	}
	return page.String()
}

func variablesReference() string {
	page := newPage("Variables and functions", "A tag such as `{{workflow.name}}` reads a variable, and one such as `{{=upper(workflow.name)}}` is an\n"+
		"[expression](../expressions.md). A part in capitals stands for a name of yours. [Parameters and outputs](../values.md) says when each is resolved.\n"+
		"[Bindings](../events.md#expressions) and [notifiers](../notifications.md#narrowing) have variables of their own.")
	page.paragraph("## Variables")
	for _, group := range spec.Variables {
		var rows [][]string
		for _, variable := range group.Variables {
			rows = append(rows, []string{quoted(variable.Name), variable.Meaning})
		}
		page.paragraph("%s:", group.Where)
		page.table([]string{"Variable", "Holds"}, rows)
	}
	own, sprig := expression.Functions()
	page.paragraph("## Functions")
	page.paragraph("[Argo's additions](../expressions.md) are %s.", quoted(own...))
	page.paragraph("[expr-lang](https://expr-lang.org/docs/language-definition) has %s.", quoted(slices.Sorted(slices.Values(builtin.Names))...))
	page.paragraph("Those of [sprig](https://masterminds.github.io/sprig/) are called as in `sprig.trim(text)`: %s.", quoted(sprig...))
	return page.String()
}
