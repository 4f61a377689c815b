package events

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
)

// Level numbers the additions to the stored format. A release reads every level up to its own, and writes one only
// once every live replica reads it.
//
// An addition says which level it belongs to with a tag such as `level:"2"`: a field on itself, and an event on its
// fact. What has no tag is of the level of what holds it, and at the top of level 1.
type Level int

const (
	// Latest is the highest level that this release reads.
	Latest Level = 2
	// Floor can always be written: the migration that brought levels has fenced off the release that had none.
	Floor Level = 2
)

var (
	// ErrNewerFormat says that a history has an event, or a field, that this release does not know.
	ErrNewerFormat = errors.New("it was written by a newer release")
	// ErrLevelTooHigh says that a rule has made what some replica may not be able to read yet.
	ErrLevelTooHigh = errors.New("not every replica reads that level yet")
)

// LevelOf is the lowest level that can hold the event, with the fields that it has set.
func LevelOf(event Event) Level { return max(1, levelOf(reflect.ValueOf(event))) }

func levelOf(value reflect.Value) (level Level) {
	switch value.Kind() {
	case reflect.Pointer:
		return levelOf(value.Elem())
	case reflect.Slice:
		for i := range value.Len() {
			level = max(level, levelOf(value.Index(i)))
		}
	case reflect.Map:
		for _, member := range value.Seq2() {
			level = max(level, levelOf(member))
		}
	case reflect.Struct:
		for field, member := range value.Fields() {
			if field.Anonymous || (field.IsExported() && !member.IsZero()) {
				level = max(level, declaredLevel(field), levelOf(member))
			}
		}
	default:
	}
	return level
}

func declaredLevel(field reflect.StructField) Level {
	level, _ := strconv.Atoi(field.Tag.Get("level")) // No tag gives 0.
	return Level(level)
}

// Allows is how a rule asks the writable level whether it may use an addition. The zero value allows Floor.
func (l Level) Allows(needed Level) bool { return needed <= max(l, Floor) }

// Admit gives ErrLevelTooHigh if any of the records is of a higher level.
func (l Level) Admit(records []Record) error {
	for _, record := range records {
		if needed := LevelOf(record.Event); !l.Allows(needed) {
			return fmt.Errorf("%s needs format level %d: %w", Name(record.Event), needed, ErrLevelTooHigh)
		}
	}
	return nil
}
