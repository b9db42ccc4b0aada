package remote

import (
	"bytes"
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"rollcall.dev/rollcall/internal/analysis/notice"
	"rollcall.dev/rollcall/internal/files/endpoints"
)

const (
	// NotifyTimeout bounds one request to a receiver.
	NotifyTimeout = 10 * time.Second
	// gonePause is how long a receiver that says it is retired gets nothing. A channel can be taken out of the archive again.
	gonePause = time.Hour
)

// slackErrors are the only words of a receiver that are passed on, since any others may repeat its address in some form.
var slackErrors = []string{
	"action_prohibited", "channel_is_archived", "channel_not_found", "invalid_payload", "invalid_token", "no_active_hooks", "no_service", "no_service_id",
	"no_team", "no_text", "posting_to_general_channel_denied", "rollup_error", "team_disabled", "user_not_found",
}

// Notify makes one try at delivering a notice.
func Notify(ctx context.Context, r endpoints.Receiver, from notice.Cluster, n notice.Notice) notice.Result {
	body, mediaType := notice.Payload(r.Format, from, n)
	ctx, cancel := context.WithTimeout(ctx, NotifyTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL.String(), bytes.NewReader(body))
	if err != nil {
		return notice.Result{Failure: describe(err).Error(), Final: true}
	}
	request.Header.Set("Content-Type", mediaType)
	// net/http logs whatever a server sends on a connection that is idle.
	request.Close = true
	a, err := exchange(r.Endpoint, request, maxWebhookAnswer)
	switch {
	case a.status/100 == 2:
		return notice.Result{}
	case a.status == 0:
		return notice.Result{Failure: err.Error()}
	}
	result := notice.Result{Failure: describeStatus(a.status), Pause: retryAfter(a.header, time.Now())}
	if code := strings.TrimSpace(string(a.body)); slices.Contains(slackErrors, code) {
		result.Failure += " (" + code + ")"
	}
	switch {
	case a.status/100 == 3:
		result.Failure, result.Final = result.Failure+", and redirects are not followed", true
	case a.status == http.StatusGone:
		result.Final, result.Pause = true, max(result.Pause, gonePause)
	default:
		result.Final = a.status/100 == 4 && a.status != http.StatusRequestTimeout && a.status != http.StatusTooManyRequests
	}
	return result
}

// retryAfter reads seconds or a date. A date is held against the answer's own, since the clocks may differ.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, math.MaxInt32)) * time.Second
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		now = date
	}
	return max(until.Sub(now), 0)
}
