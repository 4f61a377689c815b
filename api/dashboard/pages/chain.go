package pages

import (
	"strings"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Chain has what a run or a cron comes after, and what comes after it.
type Chain struct {
	Earlier, Later []ChainLink
	Partial        bool
}

// ChainLink is one row of a Chain. Indent has an arrow for each link between it and the page's own.
type ChainLink struct {
	Look
	Link
	Indent, Note string
}

func chainOf(f Frame, namespace string, chain *projections.Chain) *Chain {
	if chain == nil {
		return nil
	}
	rows := func(links []projections.ChainLink, arrow string) (rows []ChainLink) {
		for _, link := range links {
			row := ChainLink{
				Look: lookOf(link.Phase), Link: Link{Text: link.Name}, Note: cut(300, link.Note),
				Indent: strings.Repeat(arrow, link.Distance-1),
			}
			switch link.Kind {
			case events.KindCron:
				row.Look, row.Link.Text = Look{"active", "Cron"}, "cron "+link.Name
			case events.KindBinding:
				row.Link.Text = "binding " + link.Name
			}
			if link.Trouble {
				row.Look = Look{"warning", "In trouble"}
			}
			if link.UID == "" && !link.Trouble {
				row.Look = Look{"skipped", "Purged"}
			}
			if link.UID != "" {
				row.Href = f.Of(events.Stream{UID: link.UID, Kind: link.Kind, Namespace: namespace, Name: link.Name})
			}
			rows = append(rows, row)
		}
		return rows
	}
	return &Chain{Earlier: rows(chain.Earlier, "← "), Later: rows(chain.Later, "→ "), Partial: chain.Partial}
}
