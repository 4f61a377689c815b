package bridge

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const (
	// No more than these would fit in an object even when compressed, so they are not tried.
	mostNodes     = 30_000
	mostNodeBytes = 24 << 20
	// These bound the waiting nodes that are shown when not all nodes can be.
	mostWaitingNodes = 100
	mostWaitingBytes = 2 << 10
)

// shownNode is what matters of a node that a client may have written.
type shownNode struct {
	Type      events.NodeType `json:"type"`
	Phase     events.Phase    `json:"phase"`
	Message   string          `json:"message"`
	StartedAt metav1.Time     `json:"startedAt"`
	Outputs   parameterList   `json:"outputs"`
}

type parameterList struct {
	Parameters []spec.Parameter `json:"parameters,omitempty"`
}

func (n shownNode) values() map[string]string {
	values := map[string]string{}
	for _, output := range n.Outputs.Parameters {
		if output.Value != nil {
			values[output.Name] = *output.Value
		}
	}
	return values
}

func (n shownNode) answersTo(questions []spec.Parameter) map[string]string {
	answers := n.values()
	maps.DeleteFunc(answers, func(name, _ string) bool {
		return !slices.ContainsFunc(questions, func(question spec.Parameter) bool { return question.Name == name })
	})
	return answers
}

// nodes gives the status's, by their IDs, in either of their forms.
func (s *status) nodes() (nodes map[string]shownNode, err error) {
	encoded := s.Nodes
	if len(encoded) == 0 && s.CompressedNodes != "" {
		encoded, err = decompress(s.CompressedNodes)
		if err != nil {
			return nil, fmt.Errorf("status.compressedNodes: is not gzip in base64: %w", err)
		}
	}
	if len(encoded) == 0 {
		return nil, nil
	}
	if err := json.Unmarshal(encoded, &nodes); err != nil {
		return nil, fmt.Errorf("status.nodes: cannot be read: %w", err)
	}
	return nodes, nil
}

func compress(nodes []byte) string {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = writer.Write(nodes) // A buffer takes all.
	_ = writer.Close()
	return base64.StdEncoding.EncodeToString(compressed.Bytes())
}

func decompress(text string) ([]byte, error) {
	compressed, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	// A client spells the same nodes at greater length. What is cut off is then no JSON.
	return io.ReadAll(io.LimitReader(reader, 2*mostNodeBytes))
}

// encodeNode shows the outputs that a node waits for as Argo does, which is how its CLI knows what it may set.
func encodeNode(n *projections.Node, questions []spec.Parameter) json.RawMessage {
	if len(questions) == 0 {
		return encode(n)
	}
	var outputs parameterList
	if n.Outputs != nil {
		for _, supplied := range n.Outputs.Parameters {
			outputs.Parameters = append(outputs.Parameters, spec.Parameter{Name: supplied.Name, Value: &supplied.Value})
		}
	}
	for _, question := range questions {
		question.Value, question.ValueFrom = nil, &spec.ValueFrom{Supplied: &struct{}{}, Default: question.Value}
		outputs.Parameters = append(outputs.Parameters, question)
	}
	return encode(struct {
		*projections.Node
		Outputs parameterList `json:"outputs"`
	}{n, outputs})
}

// encodeNodes gives up, with nil, once they are over mostNodeBytes. size is how much it has encoded.
func encodeNodes(run app.Snapshot) (_ json.RawMessage, size int) {
	nodes := make(map[string]json.RawMessage, len(run.Status.Nodes))
	for id, n := range run.Status.Nodes {
		nodes[id] = encodeNode(n, run.Questions[id])
		size += len(nodes[id])
		if size > mostNodeBytes {
			return nil, size
		}
	}
	return encode(nodes), size
}

// encodeWaiting gives the first nodes that wait, so that they can still be resumed.
func encodeWaiting(run app.Snapshot) json.RawMessage {
	nodes := map[string]json.RawMessage{}
	for _, id := range slices.Sorted(maps.Keys(run.Status.Nodes)) {
		n := *run.Status.Nodes[id]
		if !n.IsWaiting() || len(nodes) == mostWaitingNodes {
			continue
		}
		n.BoundaryID, n.Children = "", nil
		nodes[id] = encodeNode(&n, run.Questions[id])
		if len(nodes[id]) > mostWaitingBytes {
			n.Inputs, n.Outputs = nil, nil
			nodes[id] = encode(n)
		}
	}
	if len(nodes) == 0 {
		return nil
	}
	return encode(nodes)
}
