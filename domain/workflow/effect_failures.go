package workflow

import (
	"cmp"
	"time"

	"github.com/wakeline/wakeline/events"
)

// effectFailures has the last error of each effect that has failed and not recovered.
type effectFailures struct {
	byEffect map[Effect]failure
}

// failure is the last error of an effect that is still owed.
type failure struct {
	message string
	since   time.Time
}

func (ef *effectFailures) apply(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.EffectFailed:
		effect := Effect{EffectKind(e.Effect), e.Target}
		ef.byEffect[effect] = failure{message: e.Error, since: cmp.Or(ef.byEffect[effect].since, at)}
	case events.EffectRecovered:
		delete(ef.byEffect, Effect{EffectKind(e.Effect), e.Target})
	}
}
