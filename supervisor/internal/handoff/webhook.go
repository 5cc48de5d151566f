package handoff

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/fetch"
	"github.com/usher/usher/supervisor/turn"
)

// attemptFor bounds one request to a webhook.
const attemptFor = 10 * time.Second

// post makes one attempt at a notification, with the headers of Standard Webhooks.
func post(ctx context.Context, settings agents.Human, n turn.Notification) error {
	human, err := settings.Resolved()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, attemptFor)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, human.Webhook, bytes.NewReader(n.Body))
	if err != nil {
		return fetch.Plainly(err)
	}
	now := time.Now()
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(standardwebhooks.HeaderWebhookID, n.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if human.Secret != "" {
		signature, err := sign(human.Secret, n, now)
		if err != nil {
			return err
		}
		request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	}
	client := fetch.ClientFor(human.Webhook, human.Headers)
	// Most redirects would turn the request into a GET, whose success would pass for a delivery.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Do(request)
	if err != nil {
		return fetch.Plainly(err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return nil
}

// sign takes a secret that starts with whsec_ to be in base64, and any other as it is.
func sign(secret string, n turn.Notification, now time.Time) (string, error) {
	signer, err := standardwebhooks.NewWebhookRaw([]byte(secret))
	if strings.HasPrefix(secret, "whsec_") {
		signer, err = standardwebhooks.NewWebhook(secret)
	}
	if err != nil {
		return "", err
	}
	return signer.Sign(n.ID, now, n.Body)
}
