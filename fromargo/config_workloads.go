package fromargo

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/projections"
)

// workloadKeys read what Argo's ConfigMap says about pods, events, finished workflows and their pages.
var workloadKeys = map[string]func(c *Config, key string, value spec.Document){
	"images": func(c *Config, key string, value spec.Document) {
		c.honour(key, "entrypoints", "", value.Decode(&c.Images).Err())
	},
	"mainContainer": func(c *Config, key string, value spec.Document) {
		c.honour(key, "main-container", string(textOf(value)), value.Decode(&corev1.Container{}).Err())
	},
	"links": func(c *Config, key string, value spec.Document) {
		var added projections.Additions
		c.honourAdditions(key, value, value.Decode(&added.Links).Err(), &added)
	},
	"columns": func(c *Config, key string, value spec.Document) {
		var added projections.Additions
		c.honourAdditions(key, value, value.Decode(&added.Columns).Err(), &added)
	},
	"podGCDeleteDelayDuration": (*Config).readPodGCDelay,
	"resourceRateLimit":        (*Config).readRateLimit,
	"retentionPolicy":          (*Config).readRetentionPolicy,
	"nodeEvents":               (*Config).readNodeEvents,
}

func (c *Config) honourAdditions(key string, value spec.Document, fault error, added *projections.Additions) {
	if fault == nil {
		fault = added.Check()
	}
	if fault != nil {
		c.add(key, NotNeeded, "the dashboard does without it: "+fault.Error()) // It is no reason not to start.
		return
	}
	c.honour(key, key, string(textOf(value)), nil)
}

func (c *Config) readPodGCDelay(key string, value spec.Document) {
	var text string
	fault := value.Decode(&text).Err()
	if fault == nil {
		_, fault = time.ParseDuration(text)
	}
	c.honour(key, "pod-gc-delay", text, fault)
}

func (c *Config) readRateLimit(key string, value spec.Document) {
	var declared struct {
		Limit float64 `json:"limit"`
		Burst uint32  `json:"burst"`
	}
	fault := value.Decode(&declared).Err()
	if fault == nil && (declared.Limit <= 0 || declared.Burst == 0) {
		fault = errors.New("needs a limit and a burst above 0, or Argo would stop creating pods")
	}
	if fault != nil {
		c.honour(key, "pod-rate", "", fault)
		return
	}
	c.honour(key+".burst", "pod-burst", fmt.Sprint(declared.Burst), nil)
	c.honour(key+".limit", "pod-rate", fmt.Sprint(declared.Limit), nil)
}

// readRetentionPolicy keeps none of a phase that is left out, as Argo does.
func (c *Config) readRetentionPolicy(key string, value spec.Document) {
	var declared struct {
		Completed uint32 `json:"completed"`
		Failed    uint32 `json:"failed"`
		Errored   uint32 `json:"errored"`
	}
	fault := value.Decode(&declared).Err()
	counts := fmt.Sprintf("succeeded=%d,failed=%d,errored=%d", declared.Completed, declared.Failed, declared.Errored)
	c.honour(key, "keep-workflows", counts, fault)
}

func (c *Config) readNodeEvents(key string, value spec.Document) {
	var declared struct {
		Enabled   *bool `json:"enabled"`
		SendAsPod bool  `json:"sendAsPod"`
	}
	fault := value.Decode(&declared).Err()
	c.honour(key+".enabled", "node-events", strconv.FormatBool(*cmp.Or(declared.Enabled, new(true))), fault)
	if declared.SendAsPod {
		c.honour(key+".sendAsPod", "node-events-as-pod", "true", nil)
	}
}
