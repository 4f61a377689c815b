package shim

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

// announceTimeout is the most that a step loses to a network that drops its calls.
const announceTimeout = 200 * time.Millisecond

// deliver leaves a small report in the termination message, where it is safe even if Wakeline is down,
// and uploads a large one.
func deliver(report protocol.Report, instructions protocol.Instructions) (message string, err error) {
	if room := instructions.MessageBytes / 2; len(report.Problem) > room {
		report.Problem = strings.ToValidUTF8(report.Problem[:room], "") + "..."
	}
	message = report.Framed()
	if len(message) > instructions.MessageBytes {
		receipt := protocol.Report{Message: report.Message, Uploaded: true}
		if err := upload(report, instructions); err != nil {
			receipt.Uploaded, receipt.Problem = false, "the outputs are too large for the termination message: "+err.Error()
		}
		message = receipt.Framed()
	}
	return message, os.WriteFile(instructions.MessagePath, []byte(message), 0o666)
}

// announce lets the next step start without waiting for the kubelet, which looks at containers once a second.
func announce(success protocol.Success, instructions protocol.Instructions) {
	ctx, cancel := context.WithTimeout(context.Background(), announceTimeout)
	defer cancel()
	_, _ = post(ctx, instructions.UploadURL+protocol.SuccessRoute, instructions.Token, success) // The pod's status will say the same.
}

// upload tries until Wakeline accepts or refuses: giving up would lose the step's work to a restart.
func upload(report protocol.Report, instructions protocol.Instructions) error {
	if instructions.UploadURL == "" {
		return errors.New("the service was started without --callback-url, so pods cannot send them")
	}
	for wait := 100 * time.Millisecond; ; wait = min(2*wait, 10*time.Second) {
		transient, err := post(context.Background(), instructions.UploadURL, instructions.Token, report)
		if !transient {
			return err
		}
		complain(fmt.Errorf("sending the outputs again in %s: %w", wait, err))
		time.Sleep(wait)
	}
}

func post[Content protocol.Report | protocol.Success](ctx context.Context, url, token string, content Content) (transient bool, err error) {
	body, err := json.Marshal(content)
	if err != nil {
		return false, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	// The step's own proxy settings are not meant for this.
	client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: callbackTLS()}}
	response, err := client.Do(request)
	if err != nil {
		return true, err
	}
	_ = response.Body.Close()
	status := response.StatusCode
	if status == http.StatusOK {
		return false, nil
	}
	transient = status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	return transient, fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
}

// callbackTLS gives nil, which trusts the image's authorities, unless the service has named its own.
func callbackTLS() *tls.Config {
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM([]byte(os.Getenv(protocol.CallbackCAVariable))) {
		return nil
	}
	return &tls.Config{RootCAs: authorities}
}
