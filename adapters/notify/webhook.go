package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/notification"
)

// The headers of Standard Webhooks.
const (
	headerID        = "Webhook-Id"
	headerTimestamp = "Webhook-Timestamp"
	headerSignature = "Webhook-Signature"
)

// cloudEvent is CloudEvents 1.0, in its structured JSON form.
type cloudEvent struct {
	SpecVersion     string               `json:"specversion"`
	ID              string               `json:"id"`
	Source          string               `json:"source"`
	Type            string               `json:"type"`
	Subject         string               `json:"subject,omitempty"`
	Time            time.Time            `json:"time"`
	DataContentType string               `json:"datacontenttype"`
	Data            notification.Message `json:"data"`
}

func cloudEventOf(message notification.Message) cloudEvent {
	return cloudEvent{
		SpecVersion:     "1.0",
		ID:              message.ID,
		Source:          (&url.URL{Path: path.Join("/wakeline/notifiers", message.Notifier)}).EscapedPath(),
		Type:            "io.wakeline." + string(message.Occasion),
		Subject:         oneLine(path.Join(message.Namespace, message.Name)),
		Time:            message.Time.UTC(),
		DataContentType: "application/json",
		Data:            message,
	}
}

// shortened keeps the texts that have no limit of their own within the 64 KiB that every CloudEvents consumer should take.
func shortened(message notification.Message) notification.Message {
	const maxTextBytes, maxLogBytes = 4 << 10, 16 << 10
	message.Text, message.Log = head(message.Text, maxTextBytes), tail(message.Log, maxLogBytes)
	if step := message.Step; step != nil {
		message.Step = &notification.Step{Name: head(step.Name, maxTextBytes), Cause: step.Cause, Message: head(step.Message, maxTextBytes)}
	}
	return message
}

func webhookBody(webhook notification.Webhook, message notification.Message) (body []byte, contentType string, err error) {
	if webhook.Template != "" {
		body, err = webhook.Body(message)
		return body, webhook.BodyType(), err
	}
	body, err = encode(cloudEventOf(message))
	return body, "application/cloudevents+json; charset=utf-8", err
}

func webhookRequest(webhook notification.Webhook, message notification.Message, now time.Time) (request, error) {
	body, contentType, err := webhookBody(webhook, shortened(message))
	if err != nil {
		return request{}, err
	}
	keys, err := webhook.SigningKeys()
	if err != nil {
		return request{}, fmt.Errorf("webhook.signingKey %w", err)
	}
	header := http.Header{}
	for _, own := range webhook.Headers {
		header.Add(own.Name, own.Value)
	}
	// The time is the attempt's, since receivers refuse an old one as a replay.
	timestamp := strconv.FormatInt(now.Unix(), 10)
	header.Set("Content-Type", contentType)
	header.Set(headerID, message.ID)
	header.Set(headerTimestamp, timestamp)
	if len(keys) > 0 {
		header.Set(headerSignature, signatures(keys, message.ID+"."+timestamp+"."+string(body)))
	}
	return request{url: webhook.URL, header: header, body: body}, nil
}

func signatures(keys [][]byte, content string) string {
	all := make([]string, len(keys))
	for i, key := range keys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(content))
		all[i] = "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	return strings.Join(all, " ")
}
