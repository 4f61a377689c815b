package transcode

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// sampler writes JSON that has every field of a message, each with a value of its own.
type sampler struct {
	count int
	// inside are the messages that it is writing. One is left empty within itself.
	inside []*Message
}

func sampleOf(m *Message) string { return (&sampler{}).message(m) }

func (s *sampler) message(m *Message) string {
	s.count++
	switch m.Name {
	case "k8s.Time":
		return fmt.Sprintf(`"%d-02-03T04:05:06Z"`, 2000+s.count%1000)
	case "k8s.MicroTime":
		return `"2001-02-03T04:05:06.007000Z"`
	case "k8s.Quantity":
		return fmt.Sprintf(`"%d1m"`, s.count)
	case "k8s.IntOrString":
		return []string{fmt.Sprint(s.count), fmt.Sprintf(`"%d%%"`, s.count)}[s.count%2]
	case "k8s.FieldsV1", "Object":
		return fmt.Sprintf(`{"f:%d":{}}`, s.count)
	}
	if wrapped := m.Wrapped(); wrapped != nil {
		return s.field(wrapped)
	}
	return "{" + strings.Join(s.members(m), ",") + "}"
}

func (s *sampler) members(m *Message) (members []string) {
	if slices.Contains(s.inside, m) {
		return nil
	}
	s.inside = append(s.inside, m)
	for _, field := range m.Fields {
		switch {
		case field.Name == "clusterName":
		case field.Shape == Inline:
			members = append(members, s.members(field.Message)...)
		default:
			members = append(members, fmt.Sprintf("%q:%s", field.Name, s.field(field)))
		}
	}
	s.inside = s.inside[:len(s.inside)-1]
	return members
}

func (s *sampler) field(field *Field) string {
	switch {
	case field.Shape == List && field.Kind != KindMessage:
		return "[" + s.value(field) + "," + s.value(field) + "]"
	case field.Shape == List:
		return "[" + s.value(field) + "]"
	case field.Shape == Map:
		return `{"key":` + s.value(field) + "}"
	}
	return s.value(field)
}

func (s *sampler) value(field *Field) string {
	s.count++
	switch field.Kind {
	case KindMessage:
		return s.message(field.Message)
	case KindString:
		return fmt.Sprintf(`"%s %d"`, field.Name, s.count)
	case KindBool:
		return fmt.Sprint(field.Shape != Optional)
	case KindBytes:
		encoded, _ := json.Marshal([]byte{0, 255, byte(s.count)})
		return string(encoded)
	}
	if field.Shape == Optional && s.count%2 == 0 {
		return "0"
	}
	return fmt.Sprint(s.count)
}

const getWorkflow, createWorkflow = "/workflow.WorkflowService/GetWorkflow", "/workflow.WorkflowService/CreateWorkflow"

// allMessages are those that some method reaches, by name.
func allMessages() map[string]*Message {
	all := map[string]*Message{}
	var add func(*Message)
	add = func(m *Message) {
		if m == nil || all[m.Name] != nil {
			return
		}
		all[m.Name] = m
		for _, field := range m.Fields {
			add(field.Message)
		}
	}
	for _, method := range Methods() {
		add(method.Request)
		add(method.Answer)
	}
	return all
}
