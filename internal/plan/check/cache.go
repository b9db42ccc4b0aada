package check

import (
	"cmp"
	"time"
)

const (
	// interval is the time from a result until the check is run again, if it is still needed.
	interval = 5 * time.Second
	// guardInterval takes its place for the guard, which is checked for every DaemonSet, and for good.
	guardInterval = 20 * time.Second
	// passLifetime is how long a pass may be acted on.
	passLifetime = 15 * time.Second
)

// Results is the read-only side of a Cache.
type Results interface {
	Result(need Need, now time.Time) Result
}

// Cache holds the results of one DaemonSet's checks. Its zero value is empty and ready for use.
type Cache struct {
	// epoch counts the resets, so that the result of a request from before one is dropped.
	epoch   int
	entries map[key]entry
}

type key struct {
	kind                  Kind
	gate, revision, scope string
}

func (r *Request) key() key { return key{r.Kind, r.Gate, r.Revision.Hash, r.Scope} }

type entry struct {
	running        bool
	result         Result
	sent, received time.Time
}

func (e *entry) interval(kind Kind) time.Duration {
	if (kind == Guard || kind == WebhookReached) && e.result.State != Unknown {
		return guardInterval
	}
	return interval
}

// Result returns the latest result of a check. A pass that is too old for the need reads as Pending.
func (c *Cache) Result(need Need, now time.Time) Result {
	e := c.entries[need.Request.key()]
	if !need.CountedAt.IsZero() && !e.sent.After(need.CountedAt) {
		return Result{}
	}
	if e.result.State == Pass && (e.sent.Before(need.NotBefore) || now.Sub(e.received) > passLifetime) {
		return Result{}
	}
	return e.result
}

// LimitedByQuota reports whether the last result of a check, however old, had a QuotaHeadroom.
func (c *Cache) LimitedByQuota(request Request) bool {
	return c.entries[request.key()].result.QuotaHeadroom > 0
}

// Send returns the requests that are due for some needs, and notes that they are running. Next is when another will be
// due; zero if none will before a result arrives.
func (c *Cache) Send(needs []Need, now time.Time) (requests []Request, next time.Time) {
	for _, need := range needs {
		e := c.entries[need.Request.key()]
		switch due := e.received.Add(cmp.Or(need.Every, e.interval(need.Request.Kind))); {
		case e.running:
		case due.After(now) && !e.sent.Before(need.NotBefore):
			if next.IsZero() || due.Before(next) {
				next = due
			}
		default:
			e.running = true
			c.put(&need.Request, e)
			requests = append(requests, need.request(now, c.epoch))
		}
	}
	return requests, next
}

func (n Need) request(now time.Time, epoch int) Request {
	request := n.Request
	request.sent, request.epoch = now, epoch
	if n.Complete != nil {
		n.Complete(&request)
	}
	return request
}

// Receive stores the result of a request that Send returned.
func (c *Cache) Receive(request Request, result Result, now time.Time) {
	if result.Listing = nil; request.epoch == c.epoch {
		c.put(&request, entry{result: result, sent: request.sent, received: now})
	}
}

func (c *Cache) put(request *Request, e entry) {
	if c.entries == nil {
		c.entries = map[key]entry{}
	}
	c.entries[request.key()] = e
}

// Current reports whether a request was sent since the last Reset.
func (c *Cache) Current(request Request) bool { return request.epoch == c.epoch }

// Reset drops every result, and those that are still to arrive.
func (c *Cache) Reset() { *c = Cache{epoch: c.epoch + 1} }

// DropQuotaResults drops the dry runs' passes that depend on ResourceQuota headroom. Usage reads too low between a
// pod's deletion and the creation of its replacement.
func (c *Cache) DropQuotaResults() {
	for key, e := range c.entries {
		if key.kind == DryRun && e.result.QuotaHeadroom > 0 {
			e.result.State, e.received = Pending, time.Time{}
			c.entries[key] = e
		}
	}
}
