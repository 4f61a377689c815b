package pages

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func TestNothingOverlapsAndEdgesStayInTheGaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var layers [][]*slot
		for range rapid.IntRange(1, 6).Draw(t, "layers") {
			earlier, layer := slices.Concat(layers...), []*slot{}
			for range rapid.IntRange(1, 5).Draw(t, "boxes") {
				s := &slot{
					width: rapid.IntRange(100, 500).Draw(t, "width"), height: rapid.IntRange(40, 300).Draw(t, "height"),
				}
				if len(earlier) > 0 {
					s.needs = rapid.SliceOfN(rapid.SampledFrom(earlier), 1, 3).Draw(t, "needs")
				}
				layer = append(layer, s)
			}
			layers = append(layers, layer)
		}
		layers, width, height := arrange(layers)
		for _, layer := range layers {
			for i, s := range layer {
				require.True(t, s.x >= 0 && s.y >= 0 && s.x+s.width <= width && s.y+s.height <= height, "it is inside")
				require.True(t, i == 0 || layer[i-1].y+layer[i-1].height+rowGap <= s.y, "it is below the one before")
				for _, need := range s.needs {
					require.Equal(t, s.layer-1, need.layer)
					require.LessOrEqual(t, need.x+need.width+layerGap, s.x)
				}
			}
		}
	})
}

func TestABoxIsLevelWithWhatItNeeds(t *testing.T) {
	box := func(needs ...*slot) *slot { return &slot{width: 100, height: 40, needs: needs} }
	top := box()
	left, right := box(top), box(top)
	join := box(left, right)
	_, width, height := arrange([][]*slot{{top}, {left, right}, {join}})
	assert.Equal(t, []int{26, 0, 52, 26}, []int{top.y, left.y, right.y, join.y})
	assert.Equal(t, []int{380, 92}, []int{width, height})
}

func TestFoldingKeepsWhatHasFailedInSight(t *testing.T) {
	for name, c := range map[string]struct {
		needsLast bool
		folds     []string
	}{"side by side": {false, []string{"989 more"}}, "one after another": {true, []string{"680 more", "280 more"}}} {
		parts := make([]*projections.Part, 1000)
		for i := range parts {
			parts[i] = (&projections.Part{Key: fmt.Sprint(i), Phase: events.Succeeded})
			if c.needsLast && i > 0 {
				parts[i].Needs = parts[i-1 : i]
			}
		}
		parts[700].Phase = events.Failed
		folded := foldingOf(parts)
		shown := slices.Concat(folded.layers...)
		var folds []string
		for _, part := range shown {
			assert.Subset(t, shown, folded.needsOf(part), name)
			if isFold(part) {
				folds = append(folds, part.Label)
			}
		}
		assert.Equal(t, c.folds, folds, name)
		assert.True(t, slices.Contains(shown, parts[700]), name)
	}
}
