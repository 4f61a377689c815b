package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wakeline/wakeline/service"
)

func addRetentionFlags(flags *pflag.FlagSet, into *service.Retention) {
	flags.Var((*longDuration)(&into.Purge.Default), "retention",
		"purge the history of removed workflows this long after their end, as in 90d or 12h (default never)")
	flags.Var((*namespaceAges)(&into.Purge.ByNamespace), "namespace-retention",
		"another --retention for some namespaces, as in ci=7d,finance=never")
	flags.Var((*longDuration)(&into.Trim.Default), "trim",
		"remove crons' ticks, locks' ended claims and caches' replaced entries at this age, as in 30d (default never)")
	flags.Var((*namespaceAges)(&into.Trim.ByNamespace), "namespace-trim",
		"another --trim for some namespaces, as in ci=1d,finance=never")
}

// namespaceAges is a flag of NAMESPACE=AGE pairs, which may be repeated.
type namespaceAges map[string]time.Duration

func (n *namespaceAges) Set(text string) error {
	if *n == nil {
		*n = namespaceAges{}
	}
	for pair := range strings.SplitSeq(text, ",") {
		namespace, age, isPair := strings.Cut(strings.TrimSpace(pair), "=")
		_, isRepeated := (*n)[namespace]
		switch {
		case !isPair:
			return fmt.Errorf("%q is not NAMESPACE=AGE", pair)
		case len(validation.IsDNS1123Label(namespace)) > 0:
			return fmt.Errorf("%q is not the name of a namespace", namespace)
		case isRepeated:
			return fmt.Errorf("namespace %s is named twice", namespace)
		}
		var length longDuration
		if age != "never" {
			if err := length.Set(age); err != nil {
				return fmt.Errorf("the age of %s: %w, or never", namespace, err)
			}
		}
		(*n)[namespace] = time.Duration(length)
	}
	return nil
}

func (n *namespaceAges) String() string {
	var pairs []string
	for _, namespace := range slices.Sorted(maps.Keys(*n)) {
		pairs = append(pairs, namespace+"="+(*n)[namespace].String())
	}
	return strings.Join(pairs, ",")
}

func (n *namespaceAges) Type() string { return "namespace=age,..." }
