package holds

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"go.uber.org/zap"

	"github.com/merge-arbiter/arbiterd/internal/printable"
)

const (
	notifyWithin = 10 * time.Second
	// mostNotices bounds a workflow's notices that are on their way.
	mostNotices = 256
)

// notice has nothing of a call's arguments or of the conversation, since a chat has more readers than reviewers.
type notice struct {
	Text     string `json:"text"`
	HoldID   string `json:"hold_id"`
	Workflow string `json:"workflow"`
	Tool     string `json:"tool"`
	Reason   string `json:"reason"`
	Link     string `json:"link,omitempty"`
}

// markup fits whatever a chat could take for a mention, a link's brackets or the end of a code span.
var markup = regexp.MustCompile(`[^\pL\pN_.:/\\-]`)

func codeSpan(name string) string {
	return "`" + markup.ReplaceAllString(printable.Text(printable.Clip(name, 64)), "?") + "`"
}

// Notify tells a webhook of a new hold, in the background. A transport, unlike a client, follows no redirect.
func (d *Desk) Notify(transport http.RoundTripper, webhook *url.URL, r *Record) {
	n := notice{HoldID: r.ID, Workflow: r.Workflow, Tool: printable.Text(r.Tool), Reason: string(r.Reason)}
	n.Text = fmt.Sprintf("An agent of %s waits for approval to run %s. %s", codeSpan(r.Workflow), codeSpan(r.Tool), r.Headline())
	if d.ReviewURL != "" {
		n.Link = d.ReviewURL + "/holds/" + r.ID
		n.Text += " " + n.Link
	}
	entry := r.Entry
	failed := func(err error) {
		d.Metrics.NotifyFailures.WithLabelValues(entry).Inc()
		d.Log.Warn("a hold's notice did not reach its webhook", zap.String("workflow", n.Workflow), zap.String("hold_id", n.HoldID), zap.Error(err))
	}
	leave := d.notifying.take(entry, mostNotices)
	if leave == nil {
		failed(errors.New("too many notices are already on their way"))
		return
	}
	d.notices.Go(func() {
		defer leave()
		if err := post(transport, webhook, Encode(n)); err != nil {
			failed(err)
		}
	})
}

// post names no URL in its errors, since a webhook's path is often its secret.
func post(transport http.RoundTripper, webhook *url.URL, body []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), notifyWithin)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, webhook.String(), bytes.NewReader(body))
	if err != nil {
		return errors.New("the URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the status is %d", response.StatusCode)
	}
	return nil
}

// AwaitNotices lets the notices that are on their way arrive. No turn may be open.
func (d *Desk) AwaitNotices() { d.notices.Wait() }
