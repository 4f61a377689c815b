package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/wakeline/wakeline/domain/history"
)

// printImages has a row for each image that a template's steps have run. A tag that has moved meanwhile has two.
func printImages(out io.Writer, state *history.Workflow) {
	rows, seen := [][]string{{"TEMPLATE", "CONTAINER", "IMAGE"}}, map[[3]string]bool{}
	for _, n := range state.Nodes {
		for _, container := range slices.Sorted(maps.Keys(n.ImageIDs())) {
			if row := [3]string{n.Template, container, n.ImageIDs()[container]}; !seen[row] {
				rows, seen[row] = append(rows, row[:]), true
			}
		}
	}
	if len(seen) > 0 {
		fmt.Fprintln(out)
		printTable(out, rows)
	}
}
