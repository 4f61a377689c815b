package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/wakeline/wakeline/projections"
)

func printChain(out io.Writer, chain *projections.Chain) {
	if chain == nil {
		return
	}
	printLinks(out, "It comes after:", chain.Earlier)
	printLinks(out, "It is followed by:", chain.Later)
	if chain.Partial {
		fmt.Fprintln(out, "\nThe chain goes on beyond these.")
	}
}

func printLinks(out io.Writer, heading string, links []projections.ChainLink) {
	if len(links) > 0 {
		fmt.Fprintf(out, "\n%s\n", heading)
	}
	for _, link := range links {
		mark := map[bool]string{false: "-", true: "!"}[link.Trouble]
		line := fmt.Sprintf("%s%s %s %s", strings.Repeat("  ", max(0, link.Distance-1)), mark, link.Kind, link.Name)
		if link.Phase != "" {
			line += fmt.Sprintf(" (%s)", link.Phase)
		}
		if link.Note != "" {
			line += ": " + link.Note
		}
		fmt.Fprintln(out, printable(line))
	}
}
