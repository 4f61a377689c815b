package pages

import (
	"slices"

	"github.com/wakeline/wakeline/projections"
)

// What one steps or DAG template shows. The rest is folded up.
const widestLayer, mostLayers = 12, 40

// folding is parts in layers, each after all that it needs. A fold stands for several of them.
type folding struct {
	layers [][]*projections.Part
	// foldOf has the parts that are not shown.
	foldOf map[*projections.Part]*projections.Part
}

func foldingOf(parts []*projections.Part) folding {
	f := folding{layers: layersOf(parts), foldOf: map[*projections.Part]*projections.Part{}}
	if extra := len(f.layers) - mostLayers; extra > 0 {
		from := min(extra, max(0, mostUrgentLayer(f.layers)-mostLayers/2))
		shown := f.layers[from : from+mostLayers]
		before, after := slices.Concat(f.layers[:from]...), slices.Concat(f.layers[from+mostLayers:]...)
		f.layers = slices.Concat([][]*projections.Part{f.fold(before)}, shown, [][]*projections.Part{f.fold(after)})
		f.layers = slices.DeleteFunc(f.layers, func(layer []*projections.Part) bool { return len(layer) == 0 })
	}
	for i, layer := range f.layers {
		if len(layer) > widestLayer {
			sorted := projections.ByUrgency(layer)
			f.layers[i] = slices.Concat(sorted[:widestLayer-1], f.fold(sorted[widestLayer-1:]))
		}
	}
	return f
}

// foldOf gives one part that stands for several. It leads to what they are inside.
func foldOf(parts []*projections.Part) *projections.Part {
	fold := &projections.Part{Label: count(len(parts)) + " more", Parts: parts, Parent: parts[0].Parent}
	fold.Sum()
	return fold
}

func (f folding) fold(parts []*projections.Part) []*projections.Part {
	if len(parts) < 2 {
		return parts
	}
	fold := foldOf(parts)
	for _, p := range parts {
		f.foldOf[p] = fold
	}
	return []*projections.Part{fold}
}

func isFold(p *projections.Part) bool { return p.Key == "" }

// needsOf gives the shown parts that a shown part waits for, each once.
func (f folding) needsOf(shown *projections.Part) (needs []*projections.Part) {
	members, seen := []*projections.Part{shown}, map[*projections.Part]bool{shown: true}
	if isFold(shown) {
		members = shown.Parts
	}
	for i, member := range members {
		if i > 0 && sharesNeeds(members[i-1], member) {
			continue
		}
		for _, need := range member.Needs {
			if fold := f.foldOf[need]; fold != nil {
				need = fold
			}
			if !seen[need] {
				seen[need], needs = true, append(needs, need)
			}
		}
	}
	return needs
}

// sharesNeeds spots the steps of one group, which would otherwise cost the product of two groups' sizes.
func sharesNeeds(a, b *projections.Part) bool {
	return len(a.Needs) > 0 && len(b.Needs) > 0 && &a.Needs[0] == &b.Needs[0]
}

func layersOf(parts []*projections.Part) (layers [][]*projections.Part) {
	depths := make(map[*projections.Part]int, len(parts))
	var depthOf func(*projections.Part) int
	depthOf = func(p *projections.Part) int {
		depth, known := depths[p]
		if !known {
			for _, need := range p.Needs {
				depth = max(depth, depthOf(need)+1)
			}
			depths[p] = depth
		}
		return depth
	}
	for i, p := range parts {
		if i > 0 && sharesNeeds(parts[i-1], p) {
			depths[p] = depths[parts[i-1]]
		}
		for len(layers) <= depthOf(p) {
			layers = append(layers, nil)
		}
		layers[depths[p]] = append(layers[depths[p]], p)
	}
	return layers
}

// mostUrgentLayer is the last that has started, if nothing is urgent.
func mostUrgentLayer(layers [][]*projections.Part) (at int) {
	highest := 0
	for i, layer := range layers {
		for _, p := range layer {
			if p.Urgency() > highest || highest == 0 && p.Phase != "" {
				at, highest = i, p.Urgency()
			}
		}
	}
	return at
}
