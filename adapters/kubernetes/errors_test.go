package kubernetes

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
)

// class is what the controller makes of a call's result.
type class string

const (
	done      class = "done"
	transient class = "transient"
	refused   class = "refused"
	final     class = "final"
	gone      class = "gone"
	// noRight is transient, and nothing is given up for it.
	noRight class = "no right"
)

func classOf(err error) class {
	refusal, isRefusal := errors.AsType[*controller.Refusal](err)
	switch {
	case err == nil:
		return done
	case errors.Is(err, controller.ErrNotFound):
		return gone
	case errors.Is(err, controller.ErrNoRight) && !isRefusal:
		return noRight
	case !isRefusal:
		return transient
	case refusal.Final:
		return final
	default:
		return refused
	}
}

const objectNamespace, objectName = "team", "object"

// objectOf stands for every kind: it names none, and a client drops the fields that its kind does not have.
func objectOf(installation, workflowUID string) corev1.Pod {
	labels := map[string]string{pod.LabelInstallation: installation, pod.LabelWorkflowUID: workflowUID}
	meta := metav1.ObjectMeta{Namespace: objectNamespace, Name: objectName, UID: "uid", Labels: labels}
	return corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}}}
}

var (
	ownObject     = objectOf("ours", "this-run")
	earlierObject = objectOf("ours", "earlier-run")
	foreignObject = objectOf("theirs", "their-run")
	ownRef        = pod.RefOf(&ownObject)

	badRequest  = failure(400, metav1.StatusReasonBadRequest, "the webhook denied the request")
	forbidden   = failure(403, metav1.StatusReasonForbidden, `pods is forbidden: User "wakeline" cannot get resource "pods"`)
	overQuota   = failure(403, metav1.StatusReasonForbidden, "exceeded quota: compute")
	notFound    = failure(404, metav1.StatusReasonNotFound, "not found")
	exists      = failure(409, metav1.StatusReasonAlreadyExists, "already exists")
	conflict    = failure(409, metav1.StatusReasonConflict, "precondition failed")
	invalid     = failure(422, metav1.StatusReasonInvalid, "spec: Invalid value")
	unavailable = failure(503, metav1.StatusReasonServiceUnavailable, "shutting down")
)

type errorCase struct {
	answers script
	want    class
}

func runCases(t *testing.T, cases map[string]errorCase, call func(context.Context, *Cluster) error) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			err := call(t.Context(), serve(t, test.answers))
			assert.Equal(t, test.want, classOf(err), "%v", err)
		})
	}
}

// createCases hold for pods, claims and anchors alike.
func createCases(resource string) map[string]errorCase {
	create, get := "POST "+resource, "GET "+resource
	denied := func(message string) script {
		return script{create: failure(403, metav1.StatusReasonForbidden, message), get: notFound}
	}
	internal := func(message string) script { return script{create: failure(500, "", message)} }
	return map[string]errorCase{
		"created":                      {script{create: ownObject}, done},
		"invalid":                      {script{create: invalid}, final},
		"too large for the server":     {script{create: failure(413, metav1.StatusReasonRequestEntityTooLarge, "limit")}, final},
		"too large for etcd":           {internal("etcdserver: request is too large"), final},
		"too large for etcd's client":  {internal("rpc error: trying to send message larger than max"), final},
		"denied by a webhook":          {script{create: badRequest}, refused},
		"no such namespace":            {script{create: notFound}, refused},
		"no right to create":           {script{create: forbidden}, noRight},
		"no right to see who has it":   {script{create: exists, get: forbidden}, noRight},
		"against a policy":             {denied("violates PodSecurity"), refused},
		"no such service account":      {denied(`serviceaccount "builder" not found`), refused},
		"no default account yet":       {denied(`serviceaccount "default" not found`), transient},
		"over quota":                   {denied("exceeded quota: compute"), transient},
		"quota not yet counted":        {denied("status unknown for quota: compute"), transient},
		"admission not ready":          {denied("not yet ready to handle request"), transient},
		"throttled":                    {script{create: failure(429, metav1.StatusReasonTooManyRequests, "later")}, transient},
		"an expired token":             {script{create: failure(401, metav1.StatusReasonUnauthorized, "who")}, transient},
		"a fault of the server":        {internal("etcdserver: leader changed"), transient},
		"made by the first try":        {script{create: exists, get: ownObject}, done},
		"the first try filled a quota": {script{create: overQuota, get: ownObject}, done},
		"an earlier run has the name":  {script{create: exists, get: earlierObject}, transient},
		"a stranger has the name":      {script{create: exists, get: foreignObject}, refused},
		"the name has just been freed": {script{create: exists, get: notFound}, transient},
		"the holder cannot be read":    {script{create: overQuota, get: unavailable}, transient},
	}
}

func TestErrorsOfCreatingAPod(t *testing.T) {
	runCases(t, createCases("pods"), func(ctx context.Context, c *Cluster) error {
		_, err := c.CreatePod(ctx, &ownObject)
		return err
	})
}

func TestErrorsOfCreatingAnObject(t *testing.T) {
	leaving := ownObject
	leaving.DeletionTimestamp = &metav1.Time{Time: time.Unix(1, 0)}
	for resource, wanted := range map[string]metav1.Object{
		"persistentvolumeclaims": &corev1.PersistentVolumeClaim{ObjectMeta: ownObject.ObjectMeta},
		"configmaps":             &corev1.ConfigMap{ObjectMeta: ownObject.ObjectMeta},
	} {
		cases := createCases(resource)
		cases["still being deleted"] = errorCase{script{"POST " + resource: exists, "GET " + resource: leaving}, transient}
		t.Run(resource, func(t *testing.T) {
			runCases(t, cases, func(ctx context.Context, c *Cluster) error {
				_, err := c.CreateObject(ctx, wanted)
				return err
			})
		})
	}
}

func TestErrorsOfStoppingAPod(t *testing.T) {
	otherUID := failure(422, metav1.StatusReasonInvalid, "metadata.uid: field is immutable")
	runCases(t, map[string]errorCase{
		"stopped":                  {script{"PATCH pods": ownObject}, done},
		"gone":                     {script{"PATCH pods": notFound}, done},
		"another pod has its name": {script{"PATCH pods": otherUID}, done},
		"invalid otherwise":        {script{"PATCH pods": invalid}, transient},
		"no right":                 {script{"PATCH pods": forbidden}, transient},
	}, func(ctx context.Context, c *Cluster) error { return c.StopPod(ctx, ownRef) })
}

func TestErrorsOfDeletingAPod(t *testing.T) {
	runCases(t, map[string]errorCase{
		"deleted":                  {script{"DELETE pods": ownObject}, done},
		"gone":                     {script{"DELETE pods": notFound}, done},
		"another pod has its name": {script{"DELETE pods": conflict}, done},
		"no right":                 {script{"DELETE pods": forbidden}, transient},
	}, func(ctx context.Context, c *Cluster) error { return c.DeletePod(ctx, ownRef, false) })
}

func TestErrorsOfDeletingAnAnchor(t *testing.T) {
	const get, remove = "GET configmaps", "DELETE configmaps"
	runCases(t, map[string]errorCase{
		"deleted":                  {script{get: ownObject, remove: ownObject}, done},
		"gone":                     {script{get: notFound}, done},
		"another run's is spared":  {script{get: earlierObject}, done},
		"replaced in the meantime": {script{get: ownObject, remove: conflict}, done},
		"no right":                 {script{get: ownObject, remove: forbidden}, transient},
	}, func(ctx context.Context, c *Cluster) error {
		return c.DeleteObject(ctx, pod.ObjectRef{Kind: pod.KindAnchor, Ref: ownRef})
	})
}

func TestErrorsOfApplyingABudget(t *testing.T) {
	const get, create, update = "GET poddisruptionbudgets", "POST poddisruptionbudgets", "PUT poddisruptionbudgets"
	runCases(t, map[string]errorCase{
		"created":                        {script{get: notFound, create: ownObject}, done},
		"an earlier run's is taken over": {script{get: earlierObject, update: ownObject}, done},
		"a stranger has the name":        {script{get: foreignObject}, refused},
		"no right":                       {script{get: forbidden}, noRight},
		"invalid":                        {script{get: notFound, create: invalid}, final},
		"over quota":                     {script{get: notFound, create: overQuota}, transient},
		"created in the meantime":        {script{get: notFound, create: exists}, transient},
		"conflicts that go on":           {script{get: ownObject, update: conflict}, transient},
	}, func(ctx context.Context, c *Cluster) error {
		return c.ApplyBudget(ctx, &policyv1.PodDisruptionBudget{ObjectMeta: ownObject.ObjectMeta})
	})
}

func TestErrorsOfDeletingABudget(t *testing.T) {
	const get, remove = "GET poddisruptionbudgets", "DELETE poddisruptionbudgets"
	runCases(t, map[string]errorCase{
		"deleted":                 {script{get: ownObject, remove: ownObject}, done},
		"gone":                    {script{get: notFound}, done},
		"gone in the meantime":    {script{get: ownObject, remove: notFound}, done},
		"another run's is spared": {script{get: earlierObject}, done},
		"conflicts that go on":    {script{get: ownObject, remove: conflict}, transient},
	}, func(ctx context.Context, c *Cluster) error { return c.DeleteBudget(ctx, ownRef) })
}

func TestErrorsOfReadingALog(t *testing.T) {
	runCases(t, map[string]errorCase{
		"opened":                     {script{"GET pods": ownObject, "GET log": "text"}, done},
		"the pod has gone":           {script{"GET pods": notFound}, gone},
		"another pod has its name":   {script{"GET pods": earlierObject}, gone},
		"gone in the meantime":       {script{"GET pods": ownObject, "GET log": notFound}, gone},
		"no such container":          {script{"GET pods": ownObject, "GET log": badRequest}, gone},
		"the kubelet is unreachable": {script{"GET pods": ownObject, "GET log": unavailable}, transient},
		"no right":                   {script{"GET pods": forbidden}, noRight},
		"no right to the log":        {script{"GET pods": ownObject, "GET log": forbidden}, noRight},
	}, func(ctx context.Context, c *Cluster) error {
		log, err := c.Logs(ctx, ownRef, corev1.PodLogOptions{Container: "main"})
		if err != nil {
			return err
		}
		return log.Close()
	})
}

func TestErrorsOfLookingUpAConfigMap(t *testing.T) {
	runCases(t, map[string]errorCase{
		"missing":     {script{"GET configmaps": notFound}, done},
		"no right":    {script{"GET configmaps": forbidden}, noRight},
		"unavailable": {script{"GET configmaps": unavailable}, transient},
	}, func(ctx context.Context, c *Cluster) error {
		_, err := c.ConfigMap(ctx, objectNamespace, objectName)
		return err
	})
}
