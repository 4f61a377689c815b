package events

import (
	"encoding/json"
	"fmt"
	"reflect"
)

// SchemaVersion is stored with every event. When a payload changes shape, raise it and upgrade the
// older shape in Decode: stored events are never rewritten.
const SchemaVersion = 1

// All has one value of every type that is stored.
var All = []Event{
	WorkflowSubmitted{}, WorkflowStarted{}, WorkflowSucceeded{}, WorkflowFailed{}, WorkflowErrored{},
	ShutdownRequested{}, DeadlineExceeded{}, WorkflowAborted{}, WorkflowDeleted{}, TTLExpired{}, StreamHalted{},
	StreamResumed{}, WorkflowAbandoned{}, ObjectsRemoved{},
	NodeStarted{}, NodeSkipped{}, NodeOmitted{}, NodeRejected{}, LoopExpanded{}, NodeSucceeded{}, NodeFailed{},
	NodeErrored{}, HooksFinished{}, RetryScheduled{}, BackoffElapsed{}, RetriesExhausted{},
	PodCreated{}, PodWaiting{}, PodRunning{}, PodTerminating{}, PodLost{}, PodReplaced{}, PodStopRequested{},
	PodSignalled{}, PodCleanupScheduled{}, PodDeleted{}, OutputsReceived{}, PDBTranslated{}, PDBCreated{},
	PDBUpdated{}, PDBDeleted{},
	EffectFailed{}, EffectRecovered{}, ConfigMapRequested{}, ConfigMapRead{}, TemplateRequested{}, TemplateRead{}, EntrypointRead{},
	RepositoryRequested{}, RepositoryRead{}, ArtifactGCStarted{}, ArtifactsDeleted{}, ArtifactGCFailed{}, MetricsEmitted{},
	WorkflowSuspended{}, WorkflowResumed{}, WorkflowRetried{}, NodeAdmitted{}, OutputsSupplied{}, ProgressReported{},
	LogSaved{}, ContainerRunning{}, DaemonReady{}, ObjectCreated{}, ObjectDeleted{},
	LockRequested{}, LockAwaited{}, LockAcquired{}, LockReleased{}, ClaimQueued{}, ClaimGranted{}, ClaimEnded{}, LimitRead{}, LimitSet{},
	CacheRequested{}, CacheRead{}, OutputsMemoized{}, CacheEntrySaved{}, CacheCleared{},
	CronCreated{}, CronUpdated{}, CronSuspended{}, CronResumed{}, CronStopped{}, CronDeleted{}, CronTickFired{},
	CronTickSkipped{}, CronTickFailed{}, CronTickMissed{}, CronTickQueued{}, CronBackfillRequested{},
	CronRunReplaced{}, CronRunFinished{}, CronRunRetried{}, CronRunRemoved{},
	TemplateCreated{}, TemplateUpdated{}, TemplateDeleted{},
	WorkflowImported{}, WorkflowPurged{}, HistoryTrimmed{},
	NodeRevised{}, LoopRevised{}, NodesWithdrawn{},
	NodeWarned{}, OutputsUndelivered{},
	EffectsDelayed{}, EffectsResumed{},
	DeadlineChanged{}, PodLabelled{}, ObjectRefused{}, RefusalEnded{},
	HistoryRewound{}, ClockWentBack{},
	WorkerRequested{}, WorkerAssigned{}, WorkerDeclined{},
	PluginsRequested{}, PluginsRead{},
	BindingFailed{}, BindingRecovered{}, CronTickWaiting{}, CronTickBlocked{}, CronTickReleased{},
	WorkflowLate{}, CronTickLate{}, CronTickWithheld{},
	NotifierCreated{}, NotifierUpdated{}, NotifierDeleted{}, NotificationSent{}, NotificationFailed{}, NotificationsDropped{},
	CronBackfillCancelled{}, NodesRetried{}, NodeMarkedDone{},
}

// Name is what an event is stored and shown as.
func Name(event Event) string { return reflect.TypeOf(event).Name() }

// Encoded is an event as it is stored.
type Encoded struct {
	Type    string
	Schema  int
	Payload json.RawMessage
}

// Encode gives the stored form of an event.
func Encode(event Event) (Encoded, error) {
	payload, err := json.Marshal(event)
	if err != nil {
		return Encoded{}, fmt.Errorf("encode %s: %w", Name(event), err)
	}
	return Encoded{Type: Name(event), Schema: SchemaVersion, Payload: payload}, nil
}

// Decode reads a stored event in this release's format.
func Decode(stored Encoded) Event { return Current.Decode(stored) }
