package projections

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Prices are the operator's, for an hour of a core, of a GiB of memory and of a GPU.
type Prices struct {
	CPU    float64 `json:"cpu"`
	Memory float64 `json:"memory"`
	GPU    float64 `json:"gpu"`
	// Currency is only shown, and may be empty.
	Currency string `json:"currency,omitempty"`
}

const highestPrice = 1e12

var currencyCode = regexp.MustCompile(`^[A-Za-z]{1,10}$`)

// ParsePrices reads a list such as cpu=0.04,memory=0.005,gpu=2.5,currency=USD. It gives nil for an empty one.
func ParsePrices(text string) (*Prices, error) {
	if text == "" {
		return nil, nil
	}
	prices, seen := &Prices{}, map[string]bool{}
	amounts := map[string]*float64{"cpu": &prices.CPU, "memory": &prices.Memory, "gpu": &prices.GPU}
	for pair := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		price, err := strconv.ParseFloat(value, 64)
		switch {
		case seen[name]:
			return nil, fmt.Errorf("%s is given twice", name)
		case name == "currency" && currencyCode.MatchString(value):
			prices.Currency = value
		case name == "currency":
			return nil, fmt.Errorf("currency: %q is not a code of up to 10 letters, such as USD", value)
		case amounts[name] == nil:
			return nil, fmt.Errorf("%q is not one of cpu, memory, gpu, currency", name)
		case err != nil || math.IsNaN(price) || math.Signbit(price) || price > highestPrice:
			return nil, fmt.Errorf("%s: %q is not a price such as 0.04", name, value)
		default:
			*amounts[name] = price
		}
		seen[name] = true
	}
	return prices, nil
}

func (p *Prices) of(s Spent) float64 {
	if p == nil {
		return 0
	}
	return p.CPU*s.CPUHours + p.Memory*s.MemoryGiBHours + p.GPU*s.GPUHours
}
