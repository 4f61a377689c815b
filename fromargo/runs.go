package fromargo

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Outcome is what an import did with one object, or in a dry run would do.
type Outcome string

// The outcomes.
const (
	Created   Outcome = "created"
	Updated   Outcome = "updated"
	Unchanged Outcome = "unchanged"
	// Kept is an object that differs from Argo's, and that Wakeline's users have a say in.
	Kept    Outcome = "kept"
	Skipped Outcome = "skipped"
	Failed  Outcome = "failed"
)

// Outcomes has all of them.
var Outcomes = []Outcome{Created, Updated, Unchanged, Kept, Skipped, Failed}

// Result is an outcome, with what the user should know of it.
type Result struct {
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail,omitempty"`
}

// Importer copies into the namespace of its client.
type Importer struct {
	*client.Client
	DryRun bool
	// Overwrite replaces what has been edited in Wakeline, and brings back what has been deleted there. It suspends nothing.
	Overwrite bool
}

// Run copies a run. listed needs only what Server.Runs gives, and whole is called only for one that Wakeline lacks.
func (i Importer) Run(ctx context.Context, listed workflow.ArgoRun, whole func() (*workflow.ArgoRun, error)) (Result, error) {
	if !listed.Status.HasEnded() {
		return Result{Skipped, "it has not finished; import again once it has"}, nil
	}
	query := url.Values{"uid": {string(listed.Metadata.UID)}, "fields": {"status.finishedAt"}}
	have, err := call[projections.Workflow](ctx, i.Client, http.MethodGet,
		i.Route(events.KindWorkflow, listed.Metadata.Name), query, nil)
	switch {
	case err == nil && listed.Metadata.UID != "" && listed.Status.FinishedAt.Unix() > have.Status.FinishedAt.Unix():
		return Result{Kept, "Argo has retried it since its import, and a history is never rewritten"}, nil
	case err == nil && listed.Metadata.UID != "":
		return Result{Outcome: Unchanged}, nil
	case err != nil && !client.HasCode(err, wire.CodeNotFound):
		return Result{}, err
	}
	run, err := whole()
	if err != nil {
		return Result{}, err
	}
	run.Metadata.Namespace, run.Metadata.ManagedFields = i.Namespace, nil
	if err := expandNodes(&run.Status); err != nil {
		return Result{Outcome: Created}, err
	}
	if err := run.Check(); err != nil || i.DryRun {
		return Result{Outcome: Created}, err
	}
	body := wire.ImportRequest[*workflow.ArgoRun]{Workflow: run}
	imported, err := call[controller.Imported](ctx, i.Client, http.MethodPost, i.Route(events.KindWorkflow, "import"),
		nil, body)
	switch {
	case !imported.Created:
		return Result{Outcome: Unchanged}, err
	case imported.Unsupported != "":
		return Result{Created, "it cannot be resubmitted: " + imported.Unsupported}, err
	}
	return Result{Outcome: Created}, err
}

func archived(labels map[string]string) map[string]string {
	return spec.Union(labels, map[string]string{projections.LabelArchivingStatus: projections.Persisted})
}

// expandNodes is for a run that kubectl has saved: Argo's server expands its own.
func expandNodes(status *workflow.ArgoStatus) error {
	if len(status.Nodes) > 0 || status.CompressedNodes == "" {
		return nil
	}
	nodes, err := decompress(base64.NewDecoder(base64.StdEncoding, strings.NewReader(status.CompressedNodes)))
	switch {
	case len(nodes) > wire.MaxImportBytes:
		err = fmt.Errorf("they are over %d MiB", wire.MaxImportBytes>>20)
	case err == nil && !json.Valid(nodes):
		err = errors.New("they are not JSON")
	}
	if err != nil {
		return fmt.Errorf("status.compressedNodes: %w", err)
	}
	status.Nodes, status.CompressedNodes = nodes, ""
	return nil
}

// decompress takes Argo's three formats, of which brotli has no mark.
func decompress(compressed io.Reader) (_ []byte, err error) {
	source := bufio.NewReader(compressed)
	var plain io.Reader
	switch mark, _ := source.Peek(4); {
	case bytes.HasPrefix(mark, []byte{0x1f, 0x8b}):
		plain, err = gzip.NewReader(source)
	case bytes.Equal(mark, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		plain, err = zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(wire.MaxImportBytes))
	default:
		plain = brotli.NewReader(source)
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(plain, wire.MaxImportBytes+1))
}
