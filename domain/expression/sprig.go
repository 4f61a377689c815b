package expression

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/Masterminds/sprig/v3"
	"github.com/expr-lang/expr/vm/runtime"
	"github.com/google/uuid"
)

var sprigFunctions = sprig.GenericFuncMap()

const (
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	// maxListLength is expr-lang's own limit for a range.
	maxListLength = 1_000_000
)

// sprigFunction is sprig's own, unless that reads the clock, draws random numbers, goes through
// a map or allocates whatever it is asked to.
func (s *Scope) sprigFunction(name string) any {
	if name == "has" || name == "mustHas" {
		return hasMember
	}
	replacements := []any{s.clockFunction(name), s.randomFunction(name), orderedFunction(name), boundedFunction(name)}
	for _, replacement := range replacements {
		if replacement != nil {
			return replacement
		}
	}
	return sprigFunctions[name]
}

// hasMember compares numbers by value, since jsonpath gives whole ones as integers where Argo's gives floats.
func hasMember(member, list any) bool { return runtime.In(member, list) }

func (s *Scope) clockFunction(name string) any {
	format := func(layout string, date any, zone string) string {
		return sprigFunctions["dateInZone"].(func(string, any, string) string)(layout, s.asTime(date), zoneName(zone))
	}
	switch name {
	case "now":
		return s.now
	case "toDate":
		return func(layout, text string) time.Time {
			date, _ := time.ParseInLocation(layout, text, time.UTC) // As in sprig, a bad date is the zero time.
			return date
		}
	case "mustToDate":
		return func(layout, text string) (time.Time, error) { return time.ParseInLocation(layout, text, time.UTC) }
	case "ago":
		return func(date any) string { return s.Now.Sub(s.asTime(date)).Round(time.Second).String() }
	case "date":
		return func(layout string, date any) string { return format(layout, date, "UTC") }
	case "dateInZone", "date_in_zone":
		return format
	case "htmlDate":
		return func(date any) string { return format(time.DateOnly, date, "UTC") }
	case "htmlDateInZone":
		return func(date any, zone string) string { return format(time.DateOnly, date, zone) }
	case "durationRound":
		return func(value any) string {
			if moment, isTime := value.(time.Time); isTime {
				value = s.Now.Sub(moment).String()
			}
			return sprigFunctions[name].(func(any) string)(value)
		}
	}
	return nil
}

// asTime reads a date as sprig does: whatever is neither a time nor Unix seconds means now.
func (s *Scope) asTime(date any) time.Time {
	switch date := date.(type) {
	case time.Time:
		return date
	case int:
		return time.Unix(int64(date), 0)
	case int64:
		return time.Unix(date, 0)
	}
	return s.Now
}

func (s *Scope) randomFunction(name string) any {
	random := func() *rand.Rand { return rand.New(s.randomness()) }
	draw := func(alphabet string) func(int) string {
		return func(count int) string {
			source, drawn := random(), make([]byte, within(count, MaxTextBytes))
			for i := range drawn {
				drawn[i] = alphabet[source.IntN(len(alphabet))]
			}
			return string(drawn)
		}
	}
	switch name {
	case "randAlphaNum":
		return draw(letters + digits)
	case "randAlpha":
		return draw(letters)
	case "randNumeric":
		return draw(digits)
	case "randAscii":
		return draw(letters + digits + " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~")
	case "randInt":
		return func(low, high int) int { return low + random().IntN(high-low) }
	case "randBytes":
		return func(count int) (string, error) {
			drawn := make([]byte, within(count, MaxTextBytes))
			_, err := s.randomness().Read(drawn)
			return base64.StdEncoding.EncodeToString(drawn), err
		}
	case "uuidv4":
		return func() string { return uuid.Must(uuid.NewRandomFromReader(s.randomness())).String() }
	case "shuffle":
		return func(text string) string {
			runes := []rune(text)
			random().Shuffle(len(runes), func(i, j int) { runes[i], runes[j] = runes[j], runes[i] })
			return string(runes)
		}
	}
	return nil
}

func boundedFunction(name string) any {
	original := sprigFunctions[name]
	switch name {
	case "repeat", "indent", "nindent":
		return func(count int, text string) string {
			times := strings.Count(text, "\n") + 1
			if name == "repeat" {
				times = len(text)
			}
			within(within(count, MaxTextBytes)*times, MaxTextBytes)
			return original.(func(int, string) string)(count, text)
		}
	case "merge", "mustMerge":
		return mergingCopies(sprigFunctions["mustMerge"])
	case "mergeOverwrite", "mustMergeOverwrite":
		return mergingCopies(sprigFunctions["mustMergeOverwrite"])
	case "until":
		return func(count int) []int { return original.(func(int) []int)(within(count, maxListLength)) }
	case "untilStep":
		return func(start, stop, step int) []int {
			withinSpan(start, stop, step)
			return original.(func(int, int, int) []int)(start, stop, step)
		}
	case "seq":
		return func(bounds ...int) string {
			switch len(bounds) {
			case 1:
				within(bounds[0], maxListLength)
			case 2:
				withinSpan(bounds[0], bounds[1], 1)
			case 3:
				withinSpan(bounds[0], bounds[2], bounds[1])
			}
			return original.(func(...int) string)(bounds...)
		}
	}
	return nil
}

// mergingCopies keeps a map from being merged into itself, which would never end.
func mergingCopies(merge any) any {
	return func(into map[string]any, sources ...map[string]any) (any, error) {
		copies := sprigFunctions["deepCopy"].(func(any) any)(sources).([]map[string]any)
		return merge.(func(map[string]any, ...map[string]any) (any, error))(into, copies...)
	}
}

// withinSpan also keeps the bounds away from overflow, at which sprig would count for ever.
func withinSpan(start, stop, step int) {
	const farthest = 1 << 60
	span := within(stop, farthest) - within(start, farthest)
	if within(step, farthest) != 0 {
		within(span/step, maxListLength)
	}
}

// within panics past the limit, which expr-lang turns into the expression's error.
func within(size, limit int) int {
	if size > limit || size < -limit {
		panic(fmt.Sprintf("a size of %d is over the limit of %d", size, limit))
	}
	return size
}
