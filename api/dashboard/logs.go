package dashboard

import (
	"bufio"
	"fmt"
	"mime"
	"net/http"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/app"
)

// downloadLog sends a step's whole log as a file, or all steps' with their pods' names.
func downloadLog(logs *app.Logs) web.Handler {
	return func(c *web.Call) error {
		q := c.Query()
		file := &logFile{call: c, out: bufio.NewWriter(c.W), namesPods: q.Get("podName") == ""}
		request := app.LogsRequest{
			Ref: c.Ref(), PodName: q.Get("podName"), Earlier: q.Bool("earlier"), Out: file,
			Options: corev1.PodLogOptions{Container: q.Get("logOptions.container"), Timestamps: true},
		}
		if q.Err != nil {
			return q.Err
		}
		err := logs.Read(c.Context(), c.Caller, request)
		if err == nil {
			err = file.Flush()
		}
		if err != nil && file.isOpen {
			panic(http.ErrAbortHandler) // Half of a log must not pass for the whole.
		}
		return err
	}
}

// logFile is an app.Sink of plain text.
type logFile struct {
	call              *web.Call
	namesPods, isOpen bool

	mu  sync.Mutex
	out *bufio.Writer
}

func (f *logFile) Open() error {
	header := f.call.W.Header()
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": f.call.Param("name") + ".log"}))
	f.isOpen = true
	return nil
}

func (f *logFile) Send(lines ...app.LogLine) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.call.WriteWithin(0)
	for _, line := range lines {
		if f.namesPods {
			line.Content = line.PodName + " " + line.Content
		}
		if _, err := fmt.Fprintln(f.out, line.Content); err != nil {
			return err
		}
	}
	return nil
}

func (f *logFile) Flush() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.out.Flush()
}
