package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// longDuration is a flag's duration, which may also be in days.
type longDuration time.Duration

func (a *longDuration) Set(text string) error {
	length, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		length = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || length < 0 {
		return errors.New("it is not a duration such as 90d or 12h")
	}
	*a = longDuration(length)
	return nil
}

// String gives 0 as a flag set spells it, so that help shows no default for it.
func (a *longDuration) String() string {
	if *a == 0 {
		return "0"
	}
	return time.Duration(*a).String()
}

func (a *longDuration) Type() string { return "duration" }
