package postgres_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func names(listings []projections.Listing) (found []string) {
	for _, listing := range listings {
		found = append(found, listing.Stream.Name)
	}
	return found
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// population has many workflows of one age, and a name and a label that only old ones have. It is newest first.
func population(t *testing.T, store *postgres.Store, random *rand.Rand) (all []projections.Listing) {
	var openings, endings []controller.Change
	for i := range 300 {
		prefix, own := oneOf(random, "etl-", "etl-", "build-"), map[string]string{"team": oneOf(random, "a", "a", "b", "c"), "n": fmt.Sprint(i % 7)}
		if i < 20 {
			prefix, own["old"] = "legacy-", oneOf(random, "x", "")
		}
		s := newStory(t, store, events.KindWorkflow, oneOf(random, "red", "red", "blue"), fmt.Sprint(prefix, i))
		s.at = epoch.Add(time.Duration(i/4) * time.Minute)
		openings = append(openings, s.change(submitted(own)))
		s.at = s.at.Add(10 * time.Minute)
		ending := s.change(oneOf(random, []events.Event{}, []events.Event{events.WorkflowStarted{}}, []events.Event{events.WorkflowSucceeded{}},
			[]events.Event{events.WorkflowSucceeded{}, events.TTLExpired{}}, []events.Event{events.WorkflowFailed{}, events.WorkflowDeleted{}})...)
		endings, all = append(endings, ending), append(all, ending.Listing)
	}
	require.NoError(t, store.Append(t.Context(), openings...))
	require.NoError(t, store.Append(t.Context(), endings...))
	slices.SortFunc(all, func(a, b projections.Listing) int {
		return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), strings.Compare(b.Stream.UID, a.Stream.UID))
	})
	return all
}

func selects(q projections.Query, l projections.Listing) bool {
	return (q.Scope == projections.ScopeAll || l.Live == (q.Scope == projections.ScopeLive)) &&
		(q.Namespace == "" || q.Namespace == l.Stream.Namespace) && (q.Name == "" || q.Name == l.Stream.Name) &&
		strings.HasPrefix(l.Stream.Name, q.NamePrefix) && strings.Contains(l.Stream.Name, q.NameContains) &&
		(q.Phases == nil || slices.Contains(q.Phases, l.Phase)) && labels.NewSelector().Add(q.Labels...).Matches(labels.Set(l.Labels)) &&
		l.CreatedAt.After(q.CreatedAfter) &&
		(q.FinishedBefore.IsZero() || l.Phase.Finished() && l.FinishedAt.Before(q.FinishedBefore))
}

func TestEveryWayToAPageGivesWhatAFilterOfAllWould(t *testing.T) {
	store, random := open(t, postgrestest.NewDatabase(t)), rand.New(rand.NewPCG(1, 2))
	all, never, midway := population(t, store, random), time.Time{}, epoch.Add(40*time.Minute)
	for range 150 {
		selector, err := labels.ParseToRequirements(oneOf(random, "", "", "team=a", "team in (b,c)", "old", "old=", "!old", "team!=a", "n>4", "team=a,old=x",
			"n,team=c", spec.LabelPhase+"=Failed", spec.LabelPhase+" notin (Failed),team=b", spec.LabelCompleted+"=false,team=a", "team=none"))
		require.NoError(t, err)
		q := projections.Query{
			Kind: events.KindWorkflow, Scope: oneOf(random, projections.ScopeLive, projections.ScopeRemoved, projections.ScopeAll),
			Namespace: oneOf(random, "", "", "red", "blue"), Labels: selector, NamePrefix: oneOf(random, "", "", "", "etl-", "legacy", "build-2"),
			Name: oneOf(random, "", "", "", "", "", "", "", "", "", "legacy-3"), NameContains: oneOf(random, "", "", "", "1"),
			Phases:         oneOf(random, nil, nil, nil, []events.Phase{events.Succeeded}, []events.Phase{events.Running, events.Failed}),
			CreatedAfter:   oneOf(random, never, never, never, midway),
			FinishedBefore: oneOf(random, never, never, never, never, midway), Limit: oneOf(random, 0, 2, 30),
		}
		want := names(slices.DeleteFunc(slices.Clone(all), func(l projections.Listing) bool { return !selects(q, l) }))
		count, err := store.Count(t.Context(), q, 25)
		require.NoError(t, err)
		require.Equal(t, min(25, len(want)), count, "%+v", q)
		for range 4 {
			page, err := store.List(t.Context(), q)
			require.NoError(t, err)
			size := min(len(want), cmp.Or(q.Limit, len(want)))
			require.Equal(t, strings.Join(want[:size], " "), strings.Join(names(page), " "), "%+v", q)
			want = want[size:]
			if size == 0 {
				break
			}
			q.After = projections.Cursor{CreatedAt: page[size-1].CreatedAt, UID: page[size-1].Stream.UID}
		}
	}
	requireSound(t, store)
}

func TestLabelKeysAndValuesAreThoseOfANamespace(t *testing.T) {
	store := open(t, postgrestest.NewDatabase(t))
	removed(t, store, "b")
	removed(t, store, "a")
	newStory(t, store, events.KindWorkflow, "other", "c").add(submitted(map[string]string{"app": "", "zone": "z"}))
	for namespace, want := range map[string][3]string{
		"team": {"app " + spec.LabelCompleted + " " + spec.LabelPhase, "a b", "Failed"},
		"":     {"app " + spec.LabelCompleted + " " + spec.LabelPhase + " zone", " a b", "Failed Pending"},
		"none": {},
	} {
		keys, err := store.LabelKeys(t.Context(), namespace)
		require.NoError(t, err)
		apps, err := store.LabelValues(t.Context(), namespace, "app")
		require.NoError(t, err)
		phases, err := store.LabelValues(t.Context(), namespace, spec.LabelPhase)
		require.NoError(t, err)
		assert.Equal(t, want, [3]string{strings.Join(keys, " "), strings.Join(apps, " "), strings.Join(phases, " ")})
	}
}
