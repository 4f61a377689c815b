package resource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// A poll needs only the right to get, which is all that roles written for Argo give. The pause is a tenth of
// the time waited so far, so a short wait ends promptly and a long one costs the API server little.
const (
	shortestPoll = 200 * time.Millisecond
	longestPoll  = 5 * time.Second
	pollTimeout  = 30 * time.Second
)

// conditions are label selectors whose keys are paths into an object.
type conditions struct{ success, failure []labels.Requirement }

func parseConditions(success, failure string) (parsed conditions, err error) {
	parsed.success, err = labels.ParseToRequirements(success)
	if err != nil {
		return parsed, fmt.Errorf("success condition '%s' failed to parse: %w", success, err)
	}
	parsed.failure, err = labels.ParseToRequirements(failure)
	if err != nil {
		return parsed, fmt.Errorf("fail condition '%s' failed to parse: %w", failure, err)
	}
	return parsed, nil
}

func (c conditions) isEmpty() bool { return len(c.success)+len(c.failure) == 0 }

// metBy gives an error if any term of the failure condition holds, and true if all of the success condition's do.
func (c conditions) metBy(object *unstructured.Unstructured) (bool, error) {
	encoded, err := object.MarshalJSON()
	if err != nil {
		return false, err
	}
	for _, term := range c.failure {
		if term.Matches(fields(encoded)) {
			return false, fmt.Errorf("failure condition '%s' evaluated true for %s", term.String(), nameOf(object))
		}
	}
	return labels.NewSelector().Add(c.success...).Matches(fields(encoded)), nil
}

type fetcher func(context.Context, *unstructured.Unstructured) (*unstructured.Unstructured, error)

// await waits until each object has met the conditions, and leaves it in objects as it was then.
func (c conditions) await(ctx context.Context, objects []*unstructured.Unstructured, fetch fetcher, log io.Writer) error {
	if len(c.success) > 0 {
		if len(objects) == 0 {
			return errors.New("there is no object to test the success condition on")
		}
		fmt.Fprintf(log, "waiting for %s\n", labels.Requirements(c.success))
	}
	for start, waiting := time.Now(), objects; ; {
		var unmet []*unstructured.Unstructured
		for _, object := range waiting {
			if met, err := c.metBy(object); err != nil {
				return err
			} else if !met {
				unmet = append(unmet, object)
			}
		}
		waiting = unmet
		if len(waiting) == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(max(time.Since(start)/10, shortestPoll), longestPoll)):
		}
		for _, object := range waiting {
			if err := refresh(ctx, object, fetch, log); err != nil {
				return err
			}
		}
	}
}

// refresh leaves the object as it was if the API server cannot say for now.
func refresh(ctx context.Context, object *unstructured.Unstructured, fetch fetcher, log io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	current, err := fetch(ctx, object)
	switch {
	case apierrors.IsNotFound(err) || err == nil && current.GetUID() != object.GetUID():
		return fmt.Errorf("the resource has been deleted while its status was still being checked: %s", nameOf(object))
	case isRefusal(err):
		return err
	case err != nil:
		fmt.Fprintf(log, "will read %s again: %v\n", nameOf(object), err)
	default:
		*object = *current
	}
	return nil
}

// isRefusal reports whether asking again would get the same answer.
func isRefusal(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && status.ErrStatus.Code < http.StatusInternalServerError && !apierrors.IsTooManyRequests(err)
}

// fields is an object's JSON, seen as labels.
type fields []byte

func (f fields) Lookup(path string) (string, bool) {
	found := gjson.GetBytes(f, path)
	return found.String(), found.Exists()
}

func (f fields) Has(path string) bool   { return gjson.GetBytes(f, path).Exists() }
func (f fields) Get(path string) string { return gjson.GetBytes(f, path).String() }
