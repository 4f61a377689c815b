package pages

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wakeline/wakeline/projections"
)

// Sizes in pixels. A character's width is a generous guess, since the font is the reader's.
const (
	cardHeight, meterHeight           = 44, 10
	narrowestCard, widestCard         = 124, 232
	textMargins                       = 44
	labelCharacter, detailCharacter   = 7.2, 6.1
	framePadding, frameTitle, outline = 12, 34, 20
)

// What is opened in place. The rest is a card, which can be opened by itself.
const mostBoxes, deepest, largestOpenLoop = 300, 3, 5

// Drawing is the inside of a graph or of a box.
type Drawing struct {
	X, Y, Width, Height int
	Boxes               []*Box
	// Taken and Ahead are paths: the edges into what has started, and the others.
	Taken, Ahead string
}

// Box is a card, or with Inner a frame.
type Box struct {
	X, Y, Width, Height int
	Look
	Key, Href, Label, Detail, Title string
	Selected                        bool
	// Meter is set on a card that stands for many.
	Meter *Meter
	Inner *Drawing
}

// MeterWidth leaves the card's padding.
func (b Box) MeterWidth() int { return b.Width - 2*framePadding }

type painter struct {
	*run
	boxes int
}

// drawing lays out what is inside the part that the page is about.
func (r *run) drawing() Drawing {
	d := (&painter{run: r}).draw(r.root.Parts, 0)
	d.X, d.Y, d.Width, d.Height = outline, outline, d.Width+2*outline, d.Height+2*outline
	return d
}

func (p *painter) draw(parts []*projections.Part, depth int) (d Drawing) {
	folded := foldingOf(parts)
	shown := slices.Concat(folded.layers...)
	p.boxes += len(shown)
	slots, boxes, layers := map[*projections.Part]*slot{}, map[*slot]*Box{}, make([][]*slot, len(folded.layers))
	for i, layer := range folded.layers {
		for _, part := range layer {
			box := p.box(part, depth)
			slots[part] = &slot{width: box.Width, height: box.Height}
			boxes[slots[part]], layers[i] = box, append(layers[i], slots[part])
		}
	}
	for _, part := range shown {
		for _, need := range folded.needsOf(part) {
			slots[part].needs = append(slots[part].needs, slots[need])
		}
	}
	layers, d.Width, d.Height = arrange(layers)
	var taken, ahead strings.Builder
	isTaken := map[*slot]bool{}
	for _, s := range slices.Backward(slices.Concat(layers...)) {
		paths := &ahead
		if box := boxes[s]; box != nil {
			box.X, box.Y, box.Width, isTaken[s] = s.x, s.y, s.width, box.Class != "ahead"
			box.fit()
			d.Boxes = append(d.Boxes, box)
		}
		for _, need := range s.needs {
			if isTaken[s] {
				paths, isTaken[need] = &taken, true
			}
			paths.WriteString(edge(need, s))
		}
	}
	slices.Reverse(d.Boxes) // The keyboard goes through them in this order.
	d.Taken, d.Ahead = taken.String(), ahead.String()
	return d
}

func (p *painter) box(part *projections.Part, depth int) *Box {
	b := &Box{
		Look: lookOfPart(part), Key: part.Key, Label: labelWithin(part), Detail: p.detailOf(part), Href: p.hrefOf(part),
		Height: cardHeight,
	}
	b.Selected = p.selected != nil && (p.selected == part || slices.Contains(part.Attempts, p.selected))
	b.Title = cut(300, part.Label+": "+b.Text)
	if p.isPreview {
		b.Href, b.Title = "", cut(300, part.Label+": "+part.Template)
	}
	if part.Node != nil && part.Node.Message != "" {
		b.Title += "\n" + cut(300, part.Node.Message)
	}
	b.Width = min(
		widestCard, max(narrowestCard, textMargins+int(labelCharacter*float64(utf8.RuneCountInString(b.Label)))+1),
	)
	switch {
	case len(part.Parts) == 0:
		if len(part.Attempts) > 1 {
			b.Width = max(b.Width, 164)
		}
	case p.opens(part, depth):
		inner := p.draw(part.Parts, depth+1)
		b.Width, b.Height = max(b.Width, inner.Width+2*framePadding), inner.Height+frameTitle+framePadding
		inner.X, inner.Y, b.Inner = framePadding, frameTitle, &inner
	default:
		b.Meter = new(meterOf(part.Tally()))
		b.Width, b.Height, b.Title = max(b.Width, 188), cardHeight+meterHeight, b.Title+"\n"+b.Meter.Text
	}
	return b
}

func (p *painter) opens(part *projections.Part, depth int) bool {
	isItem := part.Parent != nil && part.Parent.IsLoop
	return !isFold(part) && !isItem && depth < deepest && part.Items <= largestOpenLoop && p.boxes+len(part.Parts) <= mostBoxes
}

// fit cuts the texts to the box's final width. A frame has both on one line.
func (b *Box) fit() {
	room := float64(b.Width - textMargins)
	b.Label = cut(int(room/labelCharacter), b.Label)
	if b.Inner != nil {
		room -= labelCharacter * float64(utf8.RuneCountInString(b.Label)+1)
	}
	b.Detail = cut(int(room/detailCharacter), b.Detail)
	if room < 3*detailCharacter {
		b.Detail = ""
	}
}

// labelWithin leaves a loop's name out of its items', for where they are shown inside it.
func labelWithin(part *projections.Part) string {
	if loop := part.Parent; loop != nil && loop.IsLoop && strings.HasPrefix(part.Label, loop.Label+"(") {
		place, item, _ := strings.Cut(strings.TrimSuffix(part.Label[len(loop.Label)+1:], ")"), ":")
		if item == place || item == "" {
			return "item " + place
		}
		return place + ": " + item
	}
	return part.Label
}

// detailOf is the little that is said under a part's name.
func (r *run) detailOf(part *projections.Part) string {
	took, tally := elapsed(part.Began, part.Ended, r.now), part.Tally()
	switch look := lookOfPart(part); {
	case r.isPreview:
		return part.Template
	case part.Phase == "" || look.Class == "skipped":
		return strings.ToLower(look.Text)
	case (part.IsLoop || isFold(part)) && tally.Failed > 0:
		return count(tally.Failed) + " of " + count(tally.Total()) + " failed"
	case part.IsLoop && !part.Phase.Finished():
		return count(tally.Succeeded+tally.Skipped) + " of " + count(tally.Total()) + " done"
	case part.IsLoop:
		return plural(part.Items, "item") + " · " + took
	case len(part.Attempts) > 1:
		return took + " · " + plural(len(part.Attempts), "attempt")
	case part.Node != nil && part.Node.Memo != nil && part.Node.Memo.Hit:
		return "cached"
	}
	return cmp.Or(took, part.Template)
}
