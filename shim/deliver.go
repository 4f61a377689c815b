package shim

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path"
	"sort"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

const (
	// announceTimeout is the most that a step loses to a network that drops its calls.
	announceTimeout = 200 * time.Millisecond
	// lastTryTimeout is how long a container that has been told to end goes on trying to upload.
	lastTryTimeout = 5 * time.Second
	connectTimeout = 5 * time.Second
)

// deliver leaves a small report in the termination message, where it is safe even if Wakeline is down,
// and uploads a large one.
func deliver(
	report protocol.Report, why explanation, instructions protocol.Instructions, stopped <-chan struct{},
) (string, error) {
	room := instructions.MessageBytes
	report.Problem = shortened(report.Problem, room/2)
	message, fits := "", false
	if outputBytes(report) <= room {
		message, fits = fit(report, why, room)
		if !fits {
			message, fits = fitWithFewerChecksums(report, why, instructions)
		}
	}
	if !fits {
		receipt := protocol.Report{Interrupted: report.Interrupted, Uploaded: true}
		if err := upload(report, instructions, stopped); err != nil {
			receipt.Uploaded = false
			receipt.Problem = shortened("the outputs are too large for the termination message: "+err.Error(), room/2)
		}
		message, _ = fit(receipt, why, room)
	}
	return message, os.WriteFile(instructions.MessagePath, []byte(message), 0o666)
}

// fitWithFewerChecksums keeps a step from depending on Wakeline for its checksums' sake. If the rest of the report
// fits, that is the message, with as many of them as there is room for, and the whole is offered for a few seconds.
func fitWithFewerChecksums(whole protocol.Report, why explanation, instructions protocol.Instructions) (string, bool) {
	withFirst := func(count int) (string, bool) {
		report := whole
		report.Checksums = whole.Checksums[:count]
		return fit(report, why, instructions.MessageBytes)
	}
	tooMany := sort.Search(len(whole.Checksums), func(count int) bool {
		_, fits := withFirst(count)
		return !fits
	})
	if tooMany == 0 {
		return "", false
	}
	// Only a pod's first upload counts, and a container that is restarted will have other outputs.
	if !instructions.Saving.Restarts {
		if err := upload(whole, instructions, atOnce()); err != nil {
			complain(fmt.Errorf("the sizes and checksums of %d artifacts are not recorded: %w", len(whole.Checksums)-tooMany+1, err))
		}
	}
	return withFirst(tooMany - 1)
}

// atOnce stands for a container that has been told to end.
func atOnce() <-chan struct{} {
	stopped := make(chan struct{})
	close(stopped)
	return stopped
}

// outputBytes is a lower bound that spares a step's memory the encoding of megabytes.
func outputBytes(report protocol.Report) (size int) {
	for _, value := range report.Parameters {
		size += len(value)
	}
	if report.Result != nil {
		size += len(*report.Result)
	}
	return size
}

func shortened(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "..."
}

// announce lets the next step start without waiting for the kubelet, which looks at containers once a second.
func announce(success protocol.Success, instructions protocol.Instructions) {
	ctx, cancel := context.WithTimeout(context.Background(), announceTimeout)
	defer cancel()
	// If this fails, the pod's status will say the same.
	_, _ = post(ctx, instructions.UploadURL+protocol.SuccessRoute, instructions.Token, success)
}

// upload tries until Wakeline accepts or refuses, or the container is told to end. Giving up by itself would lose
// the step's work to a restart.
func upload(report protocol.Report, instructions protocol.Instructions, stopped <-chan struct{}) error {
	if instructions.UploadURL == "" {
		return errors.New("the service was started without --callback-url, so pods cannot send them")
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var cause atomic.Pointer[error]
	cause.Store(new(errors.New("there is no answer")))
	answered := make(chan error, 1)
	go func() {
		for wait := 100 * time.Millisecond; ctx.Err() == nil; wait = min(2*wait, 10*time.Second) {
			transient, err := post(ctx, instructions.UploadURL, instructions.Token, report)
			if !transient {
				answered <- err
				return
			}
			cause.Store(&err)
			time.Sleep(wait)
		}
	}()
	var lastTry <-chan time.Time
	for remind := time.Tick(protocol.UndeliveredEvery / 2); ; {
		select {
		case err := <-answered:
			return err
		case <-remind:
			fmt.Fprintln(os.Stderr, protocol.UndeliveredLine(path.Base(instructions.UploadURL), *cause.Load()))
		case <-stopped:
			stopped, lastTry = nil, time.After(lastTryTimeout)
		case <-lastTry:
			return fmt.Errorf("the step was stopped before it could send them: %w", *cause.Load())
		}
	}
}

func post[Content protocol.Report | protocol.Success](
	ctx context.Context, url, token string, content Content,
) (transient bool, err error) {
	body, err := json.Marshal(content)
	if err != nil {
		return false, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	key, _ := os.ReadFile(protocol.KeyPath) // Without it Wakeline refuses, and the report says so.
	request.Header.Set(protocol.KeyHeader, string(key))
	request.Header.Set("Authorization", "Bearer "+token)
	transport := callbackTransport()
	transport.DisableKeepAlives = true
	client := &http.Client{Timeout: time.Minute, Transport: transport}
	response, err := client.Do(request)
	if err != nil {
		return true, err
	}
	_ = response.Body.Close()
	status := response.StatusCode
	if status == http.StatusOK {
		return false, nil
	}
	return isTransient(status), fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
}

func isTransient(status int) bool {
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

// callbackTransport has no proxy, since the step's own settings are not meant for this.
func callbackTransport() *http.Transport {
	return &http.Transport{DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSClientConfig: callbackTLS()}
}

// callbackTLS gives nil, which trusts the image's authorities, unless the service has named its own.
func callbackTLS() *tls.Config {
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM([]byte(os.Getenv(protocol.CallbackCAVariable))) {
		return nil
	}
	return &tls.Config{RootCAs: authorities}
}
