package pages

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"sigs.k8s.io/yaml"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

var formats = template.FuncMap{
	"count": count, "cut": cut, "duration": duration, "look": lookOf, "plural": plural,
	"comma": humanize.Comma, "amount": projections.AmountText, "share": projections.ShareText,
	"stamp": func(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) },
	"utc":   func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
}

func count(n int) string { return humanize.Comma(int64(n)) }

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return count(n) + " " + noun + "s"
}

// cut leaves at most that many characters.
func cut(longest int, text string) string {
	characters, last := 0, 0
	for at := range text {
		characters++
		if characters > longest {
			return text[:last] + "…"
		}
		last = at
	}
	return text
}

// duration has two units at most.
func duration(d time.Duration) string {
	const day = 24 * time.Hour
	two := func(large, small time.Duration, names string) string {
		return strings.TrimSuffix(fmt.Sprintf("%d%c %d%c", d/large, names[0], d%large/small, names[1]), " 0"+names[1:])
	}
	switch {
	case d < time.Millisecond:
		return "0s"
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < 10*time.Second:
		return strconv.FormatFloat(float64(d.Milliseconds()/100)/10, 'f', -1, 64) + "s"
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return two(time.Minute, time.Second, "ms")
	case d < day:
		return two(time.Hour, time.Minute, "hm")
	}
	return two(day, time.Hour, "dh")
}

// elapsed is empty for what has not begun. What goes on is counted in whole seconds, so that it ticks evenly.
func elapsed(from, to, now time.Time) string {
	switch {
	case from.IsZero():
		return ""
	case to.IsZero():
		return duration(now.Sub(from).Truncate(time.Second))
	}
	return duration(to.Sub(from))
}

// percent is a length in an SVG that is as wide as its container.
func percent(part, whole float64) string {
	return strconv.FormatFloat(100*part/cmp.Or(whole, 1), 'f', 2, 64) + "%"
}

// Look is a state as it is shown. Class names both its colour and its icon, so that colour never stands alone.
type Look struct{ Class, Text string }

func lookOf(phase events.Phase) Look {
	switch phase {
	case "":
		return Look{"ahead", "Not started"}
	case events.Omitted:
		return Look{"skipped", string(phase)}
	}
	return Look{strings.ToLower(string(phase)), string(phase)}
}

var suspended = Look{"suspended", "Suspended"}

func lookOfPart(p *projections.Part) Look {
	if n := p.Latest().Node; n != nil && n.Type == events.NodeSuspend && n.Phase == events.Running {
		return suspended
	}
	return lookOf(p.Phase)
}

// Bar is a rectangle, in percentages.
type Bar struct{ Class, X, Y, Width, Height, Title string }

// Meter shows how a number of things stand.
type Meter struct {
	Bars []Bar
	Text string
}

func meterOf(t projections.Tally) (meter Meter) {
	var said []string
	at, total := 0.0, float64(t.Total())
	for _, share := range []struct {
		class, word string
		count       int
	}{
		{"succeeded", "succeeded", t.Succeeded}, {"skipped", "skipped", t.Skipped}, {"failed", "failed", t.Failed},
		{"running", "running", t.Running}, {"pending", "pending", t.Pending}, {"ahead", "to come", t.Ahead},
	} {
		if share.count > 0 {
			// One failure in thousands must still show.
			width := max(float64(share.count), total/50)
			meter.Bars = append(meter.Bars, Bar{
				Class: share.class, X: percent(min(at, total-width), total), Width: percent(width, total),
			})
			at, said = at+float64(share.count), append(said, count(share.count)+" "+share.word)
		}
	}
	meter.Text = strings.Join(said, ", ")
	return meter
}

// Field is a name with its value.
type Field struct{ Name, Value, Href string }

// longestValue bounds what a page shows of one value.
const longestValue = 2_000

func fieldsOf(parameters []events.Parameter) (fields []Field) {
	for _, p := range parameters {
		fields = append(fields, Field{Name: p.Name, Value: cut(longestValue, p.Value)})
	}
	return fields
}

// longestDocument bounds a manifest or an event on a page.
const longestDocument = 200_000

// yamlOf is for what was decoded from JSON, or is JSON.
func yamlOf(manifest any) string {
	text, err := yaml.Marshal(manifest)
	if err != nil {
		return "# It cannot be shown: " + err.Error()
	}
	return string(text)
}

func indented(document json.RawMessage) string {
	var text bytes.Buffer
	if json.Indent(&text, document, "", "  ") != nil {
		return string(document)
	}
	return text.String()
}
