package workflow

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/wakeline/wakeline/events"
)

// Size is an estimate of a workflow's memory, in bytes. It follows from the history alone, and never falls.
type Size struct {
	// Held is that of the State, and Shown that of the workflow's JSON with its nodes.
	Held, Shown int
}

// Total is what Allowance.Limit bounds.
func (s Size) Total() int { return s.Held + s.Shown }

func (s *Size) add(more Size) { s.Held, s.Shown = s.Held+more.Held, s.Shown+more.Shown }

// What a part takes beside its text. A test holds these to the real figures.
var (
	sizeOfState = Size{Held: 12 << 10, Shown: 1 << 10}
	sizeOfNode  = Size{Held: 1150, Shown: 270}
	sizeOfPod   = Size{Held: 850, Shown: 60}
)

const (
	heldForStep, heldForItem, heldForEntry = 240, 24, 64
	// heldForObject is what one object of a manifest decodes to, on average.
	heldForObject = 300
)

// Allowance is the memory that a workflow may take. The caller sets it; it is not from the history.
type Allowance struct {
	// Limit, unless 0, is the Size at which the workflow is wound down.
	Limit int
	// Grows, if set, hears of the bytes that a decision makes, as it goes. It may block.
	Grows func(bytes int)
}

// sizer keeps a workflow's Size, and holds it to its Allowance.
type sizer struct {
	run       *facts
	control   *control
	allowance *Allowance

	size Size
}

// Size is as of the last event.
func (s *State) Size() Size { return s.sizer.size }

// apply counts the events that leave something in the state. Those that every node has are spared the reflection.
func (sz *sizer) apply(event events.Event) {
	_, footprint := events.FootprintIn(event)
	sz.addImageIDs(footprint.ImageIDs)
	switch e := event.(type) {
	case events.LogSaved:
		sz.addImageIDs(e.ImageIDs)
	case events.NodeStarted:
		sz.addNode(e)
	case events.NodeSucceeded:
		sz.addEnd(e.NodeEnd)
	case events.NodeFailed:
		sz.addEnd(e.NodeEnd)
	case events.NodeErrored:
		sz.addEnd(e.NodeEnd)
	case events.LoopExpanded:
		sz.addItems(e.Items)
	case events.LoopRevised:
		sz.addItems(e.Items)
	case events.NodeSkipped, events.NodeOmitted, events.NodeRejected:
		sz.size.add(sizeOfNode)
		sz.size.addAll(event)
	case events.WorkflowSubmitted:
		sz.addManifests(e.Manifest, e.MergedSpec)
		for _, pinned := range e.Templates {
			sz.addManifests(pinned.Spec)
		}
		sz.size.addAll(event)
	case events.TemplateRead:
		if e.Pinned != nil {
			sz.addManifests(e.Pinned.Spec)
		}
		sz.size.addAll(event)
	case events.WorkflowImported:
		sz.addManifests(e.Manifest, e.MergedSpec)
		sz.size.Held += len(e.Nodes) + len(sz.run.Workflow.Nodes)*sizeOfNode.Held
		sz.size.addAll(event)
	case events.WorkflowRetried:
		if today := e.Redefinition; today != nil {
			sz.addManifests(today.MergedSpec)
			for _, pinned := range today.Templates {
				sz.addManifests(pinned.Spec)
			}
		}
		sz.size.addAll(event)
	case events.WorkflowStarted, events.NodesRetried, events.NodeMarkedDone, events.NodeAdmitted, events.NodeRevised,
		events.OutputsReceived, events.OutputsSupplied, events.ConfigMapRead, events.EntrypointRead,
		events.LockRequested, events.CacheRequested, events.MetricsEmitted:
		sz.size.addAll(event)
	}
}

func (sz *sizer) addNode(e events.NodeStarted) {
	nodes := sz.run.Workflow.Nodes
	sz.size.add(sizeOfNode)
	sz.size.Held += len(nodes[len(nodes)-1].Steps) * heldForStep
	sz.size.addTexts(e.Node, e.ID, e.Parent, e.Step, e.Template, e.DisplayName, e.Pod)
	if e.Pod != "" {
		sz.size.add(sizeOfPod)
	}
	if len(e.Inputs)+len(e.Artifacts)+len(e.Globals) > 0 || e.Plan != nil {
		sz.size.addAll(e.Inputs, e.Artifacts, e.Globals, e.Plan)
	}
}

// addEnd also counts a node's outputs where they come again: in its Retry node, and in its loop's aggregate.
func (sz *sizer) addEnd(end events.NodeEnd) {
	sz.size.addTexts(end.Node, end.Message, end.Host)
	sz.size.addTexts(end.Culprits...)
	n := sz.run.Workflow.Node(end.Node)
	if len(n.Outputs.Parameters)+len(n.Outputs.Artifacts) == 0 && n.Outputs.Result == nil {
		return
	}
	sz.size.addAll(end.Outputs)
	var outputs Size
	outputs.addAll(&n.Outputs)
	if n.Type == events.NodeRetry {
		sz.size.Shown += outputs.Shown
	}
	if n.ItemValue() != nil {
		sz.size.Held += outputs.Shown
	}
}

// addImageIDs counts what is shown. Pods that ran the same images hold them once.
func (sz *sizer) addImageIDs(ids map[string]string) {
	const punctuation = len(`"imageIDs":{"":""},`)
	for container, id := range ids {
		sz.size.Shown += len(container) + len(id) + punctuation
	}
}

func (sz *sizer) addItems(items []json.RawMessage) {
	for _, item := range items {
		sz.size.Held += len(item) + 2*heldForItem
	}
}

func (sz *sizer) addManifests(manifests ...json.RawMessage) {
	for _, manifest := range manifests {
		sz.size.Held += len(manifest) + bytes.Count(manifest, []byte("{"))*heldForObject
	}
}

func (s *Size) addTexts(texts ...string) {
	for _, text := range texts {
		s.add(Size{Held: len(text), Shown: escapedLength(text)})
	}
}

func (s *Size) addAll(values ...any) {
	for _, value := range values {
		s.addValue(reflect.ValueOf(value))
	}
}

// addValue counts what a value points to, and so not the value itself.
func (s *Size) addValue(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		s.addTexts(v.String())
	case reflect.Pointer:
		if !v.IsNil() {
			s.Held += int(v.Type().Elem().Size())
			s.addValue(v.Elem())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() {
				s.addValue(field)
			}
		}
	case reflect.Slice:
		s.addElements(v)
	case reflect.Map:
		for key, value := range v.Seq2() {
			s.Held += heldForEntry
			s.addValue(key)
			s.addValue(value)
		}
	}
}

func (s *Size) addElements(v reflect.Value) {
	// shownForElement is about the names and the punctuation of a parameter.
	const shownForElement = 32
	element := v.Type().Elem()
	if element.Kind() == reflect.Uint8 {
		s.add(Size{Held: v.Len(), Shown: v.Len()})
		return
	}
	s.add(Size{Held: v.Len() * int(element.Size()), Shown: v.Len() * shownForElement})
	for i := range v.Len() {
		s.addValue(v.Index(i))
	}
}

// escapedLength is that of a text in JSON, where one byte can become six.
func escapedLength(text string) int {
	length := len(text)
	for i := range len(text) {
		switch c := text[i]; {
		case c > '\\':
		case c == '"' || c == '\\' || c == '\n' || c == '\t' || c == '\r':
			length++
		case c < ' ' || c == '<' || c == '>' || c == '&':
			length += len(`\u0000`) - 1
		}
	}
	return length
}

func (sz *sizer) grow(bytes int) {
	if sz.allowance.Grows != nil && bytes > 0 {
		sz.allowance.Grows(bytes)
	}
}

// excess gives an error once the workflow has reached its limit. It then starts nothing, and takes no more outputs.
func (sz *sizer) excess() error {
	limit := sz.allowance.Limit
	if limit == 0 || sz.size.Total() < limit {
		return nil
	}
	return fmt.Errorf("the workflow's nodes and values have reached the limit of %d MiB, "+
		"which is a quarter of Wakeline's memory; pass large values as artifacts, or split the workflow", limit>>20)
}

// enforce winds down a workflow that has reached its limit.
func (sz *sizer) enforce() { sz.control.abortUnlessWaiting(sz.excess()) }
