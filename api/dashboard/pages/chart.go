package pages

import "time"

// Chart is columns over time. Marks are its scale, from the top.
type Chart struct {
	Title, Figure, Note string
	Columns             []Column
	Marks               []string
	Legend              []Look
	// Until is zero for now.
	From, Middle, Until time.Time
}

// Column leads to what it counts.
type Column struct {
	X, Width, Href, Title string
	From                  time.Time
	Bars                  []Bar
}

// columnOf stacks a value for each of the legend, at a place among that many columns.
func columnOf(place, columns, top float64, legend []Look, values []float64) Column {
	column, height := Column{X: percent(place, columns), Width: percent(1, columns)}, 0.0
	for layer, value := range values {
		height += value
		if value > 0 {
			column.Bars = append(column.Bars, Bar{
				Class: legend[layer].Class, X: percent(place+0.12, columns), Width: percent(0.76, columns),
				Y: percent(top-height, top), Height: percent(value, top),
			})
		}
	}
	return column
}
