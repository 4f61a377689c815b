package app

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/projections"
)

const (
	// What is encoded whole is copied by each encoder around it, and by a selection.
	copiesOfWhole = 4
	// workPerNode is what showing a node takes for a while, beside its JSON.
	workPerNode = 600
)

// encodeWorkflow gives the selected fields of a whole workflow, once there is room for them. It encodes the nodes one
// by one, so that their JSON is in memory only once.
func encodeWorkflow(ctx context.Context, share share, run *workflow.State, selected Fields) (json.RawMessage, error) {
	const perEdge = 32
	ofNodes, keepsNodes := selected.under("status", "nodes")
	estimate := run.Size().Shown + run.Size().Shown/16 // An answer that outgrows its buffer is copied.
	if run.Imported != nil || len(run.EarlierRuns) > 0 && selected.keeps("status", "earlierRuns") {
		if err := share.reserve(ctx, copiesOfWhole*estimate+workPerNode*len(run.Nodes)); err != nil {
			return nil, err
		}
		return selected.encode(projections.WholeWorkflow(run))
	}
	work := copiesOfWhole * (len(run.Definition.Manifest) + len(run.Definition.MergedSpec))
	keepsNodes = keepsNodes && len(run.Nodes) > 0
	if keepsNodes {
		// Size allows for an edge to each node and one from it. A task that follows a loop has one from each item.
		edges := projections.CountEdges(run.Workflow)
		estimate += max(0, edges-2*len(run.Nodes)) * (len(run.Stream.Name) + len(`"-1234567890",`))
		work += estimate + workPerNode*len(run.Nodes) + perEdge*edges
	}
	if err := share.reserve(ctx, work); err != nil {
		return nil, err
	}
	rest, err := selected.encode(projections.WorkflowLessNodes(run))
	if err != nil || !keepsNodes {
		return rest, err
	}
	// The status comes last in the object, with or without a selection.
	out := bytes.NewBuffer(make([]byte, 0, estimate))
	out.Write(rest[:len(rest)-len("}}")])
	if !bytes.HasSuffix(out.Bytes(), []byte("{")) {
		out.WriteByte(',')
	}
	out.WriteString(`"nodes":{`)
	err = writeNodes(out, projections.NodesOf(run.Workflow), ofNodes)
	out.WriteString("}}}")
	if out.Len() < out.Cap()/2 {
		return bytes.Clone(out.Bytes()), err
	}
	return out.Bytes(), err
}

func writeNodes(out *bytes.Buffer, nodes map[string]*projections.Node, selected Fields) error {
	var one bytes.Buffer
	encoder, separator := json.NewEncoder(&one), ""
	encode := func(value any) ([]byte, error) {
		one.Reset()
		err := encoder.Encode(value)
		return bytes.TrimSuffix(one.Bytes(), []byte("\n")), err
	}
	for _, id := range slices.Sorted(maps.Keys(nodes)) {
		ofNode, isKept := selected.under(id)
		if !isKept {
			continue
		}
		key, _ := encode(id) // A string always encodes.
		out.WriteString(separator)
		out.Write(key)
		out.WriteByte(':')
		encoded, err := encode(nodes[id])
		if err == nil {
			encoded, err = ofNode.apply(encoded)
		}
		if err != nil {
			return err
		}
		growGently(out, len(encoded))
		out.Write(encoded)
		separator = ","
	}
	return nil
}

// growGently keeps an answer that is a little over its estimate from doubling.
func growGently(out *bytes.Buffer, more int) {
	const margin = 1 << 10
	if out.Available() < more+margin {
		*out = *bytes.NewBuffer(append(make([]byte, 0, out.Len()+out.Len()/4+more+margin), out.Bytes()...))
	}
}
