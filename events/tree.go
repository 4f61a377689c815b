package events

import (
	"bytes"
	"encoding/json"
)

// Tree is a value's JSON as maps, lists and exact numbers, for comparing what is stored whatever its Go type or layout.
func Tree(value any) (tree any) {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	_ = decoder.Decode(&tree) // It has just been encoded.
	return tree
}
