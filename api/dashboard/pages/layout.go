package pages

import (
	"cmp"
	"fmt"
	"slices"
)

// The gaps between layers and within one, in pixels.
const layerGap, rowGap = 40, 12

// slot is a box to be placed, or a lane that carries one box's edges through a layer.
type slot struct {
	width, height int
	needs         []*slot
	isLane        bool

	layer, x, y int
}

func (s *slot) middle() int { return s.y + s.height/2 }

// wanted is level with what the slot needs.
func (s *slot) wanted() (middle int) {
	for _, need := range s.needs {
		middle += need.middle()
	}
	return middle / max(1, len(s.needs))
}

// arrange places layers from left to right, so that no two boxes overlap and no edge crosses a box. It gives the
// layers with their lanes, and the size of it all.
func arrange(layers [][]*slot) (_ [][]*slot, width, height int) {
	layers = withLanes(layers)
	top, bottom := 0, 0
	for _, layer := range layers {
		slices.SortStableFunc(layer, func(a, b *slot) int { return cmp.Compare(a.wanted(), b.wanted()) })
		stack(layer)
		widest := slices.MaxFunc(layer, func(a, b *slot) int { return a.width - b.width }).width
		for _, s := range layer {
			s.x = width
			if s.isLane || s.width*2 > widest {
				s.width = widest
			}
			top, bottom = min(top, s.y), max(bottom, s.y+s.height)
		}
		width += widest + layerGap
	}
	for _, s := range slices.Concat(layers...) {
		s.y -= top
	}
	return layers, max(0, width-layerGap), bottom - top
}

// withLanes makes every edge go from one layer to the next. The edges of one box share their lanes.
func withLanes(layers [][]*slot) [][]*slot {
	for i, layer := range layers {
		for _, s := range layer {
			s.layer = i
		}
	}
	onward := map[*slot]*slot{}
	for _, s := range slices.Concat(layers...) {
		for i := range s.needs {
			for from := s.needs[i]; from.layer < s.layer-1; from = s.needs[i] {
				if onward[from] == nil {
					onward[from] = &slot{needs: []*slot{from}, isLane: true, layer: from.layer + 1}
					layers[from.layer+1] = append(layers[from.layer+1], onward[from])
				}
				s.needs[i] = onward[from]
			}
		}
	}
	return layers
}

// stack puts each slot as near to where it wants to be as their order allows: neighbours that would overlap move as one.
func stack(layer []*slot) {
	type cluster struct{ first, count, sum int }
	var clusters []cluster
	offsets, offset := make([]int, len(layer)), 0
	for i, s := range layer {
		offsets[i], offset = offset, offset+s.height+rowGap
		c := cluster{i, 1, s.wanted() - s.height/2 - offsets[i]}
		for len(clusters) > 0 {
			last := clusters[len(clusters)-1]
			if last.sum/last.count <= c.sum/c.count {
				break
			}
			c, clusters = cluster{last.first, last.count + c.count, last.sum + c.sum}, clusters[:len(clusters)-1]
		}
		clusters = append(clusters, c)
	}
	for _, c := range clusters {
		for i := c.first; i < c.first+c.count; i++ {
			layer[i].y = c.sum/c.count + offsets[i]
		}
	}
}

// edge is an SVG path. It bends only in the gap between two layers, and runs the length of a lane.
func edge(from, to *slot) string {
	bend, end := to.x-layerGap, to.x
	if to.isLane {
		end += to.width
	}
	return fmt.Sprintf("M%d %dH%dC%d %d %d %d %d %dH%d", from.x+from.width, from.middle(), bend,
		bend+layerGap/2, from.middle(), bend+layerGap/2, to.middle(), to.x, to.middle(), end)
}
