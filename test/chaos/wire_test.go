package chaos

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/proxy"
)

// wire is what lies between a seed's controllers and the API server. It shows them only the seed's namespace and nodes,
// so that many seeds can share a sandbox; it spoils their requests; and it notes what they do.
type wire struct {
	namespace string
	// idle is set if the controllers have so little to write that a fault on the Lease must count as a hit.
	idle       bool
	restarting *atomic.Bool

	mu     sync.Mutex
	random *rand.Rand
	active map[kind]fault
	hits   map[kind]int
	// streams are the open watches, with their resource.
	streams map[*stream]string
	// expired are the resources that must be listed anew.
	expired map[string]bool
	claims  map[types.UID]claim
	leader  *replica
	// trespasses are writes that the sender had no right to make.
	trespasses []string
}

func newWire(namespace string, s schedule, restarting *atomic.Bool) *wire {
	return &wire{
		namespace: namespace, idle: s.onlyRecords(), restarting: restarting, random: rand.New(rand.NewPCG(s.seed, 5)),
		active: map[kind]fault{}, hits: map[kind]int{}, streams: map[*stream]string{}, expired: map[string]bool{}, claims: map[types.UID]claim{},
	}
}

func (w *wire) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *wire) hitsOf(k kind) (hits int) {
	w.locked(func() { hits = w.hits[k] })
	return hits
}

func (w *wire) claimedPods() (claims map[types.UID]claim) {
	w.locked(func() { claims = maps.Clone(w.claims) })
	return claims
}

// sever cuts the open watches that a fault is about.
func (w *wire) sever(f fault) {
	w.locked(func() {
		for s, resource := range w.streams {
			if !slices.Contains(f.resources, resource) {
				continue
			}
			// A client resumes a watch that ends, and lists anew after one that is reset.
			if f.kind == watchExpires || w.random.IntN(2) == 0 {
				s.cut(io.EOF)
			} else {
				s.cut(nil)
			}
			delete(w.streams, s)
			if f.kind == watchExpires {
				w.expired[resource] = true
			} else {
				w.hits[f.kind]++
			}
		}
	})
}

func (w *wire) confine(r *http.Request) {
	group, resource := path.Split(r.URL.Path)
	switch {
	case resource == "nodes":
		query := r.URL.Query()
		query.Set("labelSelector", harness.ScopeLabel+"="+w.namespace)
		r.URL.RawQuery = query.Encode()
	case (resource == "deletionlogs" || resource == "configmaps" || slices.Contains(watched, resource)) && !strings.Contains(group, "/namespaces/"):
		r.URL.Path = path.Join(group, "namespaces", w.namespace, resource)
	}
}

func aboutLease(r *http.Request) bool { return strings.Contains(r.URL.Path, "/leases") }

// stores reports whether a request is to change a node, or something in a namespace.
func stores(r *http.Request, body []byte) bool {
	dryRun := r.URL.Query().Has("dryRun") || (r.Method == http.MethodDelete && len(deleteOptions(body).DryRun) > 0)
	return r.Method != http.MethodGet && !dryRun && (strings.Contains(r.URL.Path, "/namespaces/") || strings.Contains(r.URL.Path, "/nodes/"))
}

func (w *wire) handler(from *replica) proxy.Handler {
	return func(out http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
		w.confine(r)
		// A request that breaks off has asked for nothing.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		w.note(from, r, body, server)
		switch f, struck := w.draw(r, body); {
		case w.sheds():
			proxy.Refuse(out, apierrors.NewServiceUnavailable("no healthy upstream"))
		case !struck && proxy.IsWatch(r):
			w.watch(out, r, server)
		case !struck:
			server.ServeHTTP(out, r)
		case f.kind == throttled:
			proxy.Refuse(out, apierrors.NewTooManyRequests("too many requests, please try again later", 1))
		case f.kind == serverErrs:
			proxy.Refuse(out, apierrors.NewInternalError(errors.New("etcdserver: leader changed")))
		case f.kind == conflicts:
			proxy.Refuse(out, apierrors.NewConflict(schema.GroupResource{}, path.Base(r.URL.Path), errors.New("the object has been modified")))
		default:
			w.loseAnswer(out, r, server, f.by)
		}
	}
}

// note keeps track of who leads, and of what is written.
func (w *wire) note(from *replica, r *http.Request, body []byte, server *httputil.ReverseProxy) {
	deletesPod := stores(r, body) && r.Method == http.MethodDelete && strings.Contains(r.URL.Path, "/pods/")
	w.locked(func() {
		if deletesPod {
			w.claims[requiredUID(body)] = max(w.claims[requiredUID(body)], asked)
		}
		from.campaigns = from.campaigns || (aboutLease(r) && r.Method == http.MethodGet)
		leaders := stores(r, body) && !aboutLease(r) && strings.Contains(r.URL.Path, "/"+w.namespace+"/")
		if leaders && from.deposed {
			w.trespasses = append(w.trespasses, "a leader that was frozen past its lease sent "+r.Method+" "+r.URL.Path)
		}
	})
	server.ModifyResponse = func(response *http.Response) error {
		w.locked(func() {
			switch {
			case !stores(r, body) || response.StatusCode >= http.StatusMultipleChoices:
			case aboutLease(r):
				w.leader = from
			case deletesPod:
				if uid := requiredUID(body); uid != "" {
					w.claims[uid] = accepted
				} else {
					w.trespasses = append(w.trespasses, "a deletion of "+r.URL.Path+" could have hit a namesake: it names no UID")
				}
			}
		})
		return nil
	}
	if stores(r, body) {
		// A server does not undo a write because its sender has died, and the note must not be lost either.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), time.Minute)
		time.AfterFunc(time.Minute, cancel)
		*r = *r.WithContext(ctx)
	}
}

// requiredUID returns the precondition in a deletion's body, if there is one.
func requiredUID(body []byte) types.UID {
	return ptr.Deref(ptr.Deref(deleteOptions(body).Preconditions, metav1.Preconditions{}).UID, "")
}

func deleteOptions(body []byte) (options metav1.DeleteOptions) {
	_, _, _ = scheme.Codecs.UniversalDeserializer().Decode(body, nil, &options) // A deletion need not have any.
	return options
}

// sheds keeps most requests from an API server that is starting. With every seed's retries to answer, one that is short
// of CPU misses its own deadlines and exits.
func (w *wire) sheds() (shed bool) {
	w.locked(func() { shed = w.restarting.Load() && w.random.IntN(20) > 0 })
	return shed
}

// draw picks the fault that a request suffers, if any.
func (w *wire) draw(r *http.Request, body []byte) (f fault, struck bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, k := range []kind{answerLost, conflicts, serverErrs, throttled} {
		f, active := w.active[k]
		fits := stores(r, body) || k == serverErrs || k == throttled
		// A leader whose every other renewal failed would hardly get to meet the fault elsewhere.
		odds := 3
		if aboutLease(r) && !w.idle {
			odds = 10
		}
		if active && fits && w.random.IntN(odds) == 0 {
			if k != answerLost && w.counts(r) {
				w.hits[k]++
			}
			return f, true
		}
	}
	return fault{}, false
}

func (w *wire) counts(r *http.Request) bool { return w.idle || !aboutLease(r) }

// loseAnswer lets a write land, before or after its sender is told that it timed out.
func (w *wire) loseAnswer(out http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy, late time.Duration) {
	land := func() {
		answer := httptest.NewRecorder()
		if server.ServeHTTP(answer, r); answer.Code < http.StatusMultipleChoices && w.counts(r) {
			w.locked(func() { w.hits[answerLost]++ })
		}
	}
	if late == 0 {
		land()
	} else {
		time.AfterFunc(late, land)
	}
	proxy.Refuse(out, apierrors.NewTimeoutError("request did not complete within the allotted timeout", 0))
}

func (w *wire) watch(out http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
	resource := path.Base(r.URL.Path)
	if w.refusesWatch(r, resource) {
		proxy.Expire(out)
		return
	}
	ctx, cut := context.WithCancelCause(r.Context())
	s := &stream{cut: cut}
	w.locked(func() { w.streams[s] = resource })
	defer w.locked(func() { delete(w.streams, s) })
	defer cut(nil)
	server.ModifyResponse = func(response *http.Response) error {
		s.fill(ctx, response.Body, func() time.Duration { return w.lag(resource) })
		response.Body = s
		return nil
	}
	server.ServeHTTP(out, r.WithContext(ctx))
}

// refusesWatch keeps a client waiting for as long as its watch is being made to expire, so that it misses something.
func (w *wire) refusesWatch(r *http.Request, resource string) (refuses bool) {
	for held := true; held && r.Context().Err() == nil; {
		w.locked(func() {
			_, active := w.active[watchExpires]
			if held = active && w.expired[resource]; held {
				return
			}
			if refuses = w.expired[resource] && proxy.Resumes(r); refuses {
				w.hits[watchExpires]++
			}
			delete(w.expired, resource)
		})
		if held {
			time.Sleep(tick)
		}
	}
	return refuses
}

func (w *wire) lag(resource string) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	f := w.active[watchLags]
	if !slices.Contains(f.resources, resource) {
		return 0
	}
	w.hits[watchLags]++
	return f.by
}

// stream is the body of a watch, which can be delayed and cut.
type stream struct {
	*io.PipeReader

	cut context.CancelCauseFunc
}

// fill passes on each piece of body, after the delay that lag gives when it arrives.
func (s *stream) fill(ctx context.Context, body io.ReadCloser, lag func() time.Duration) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 4096)
	var into *io.PipeWriter
	s.PipeReader, into = io.Pipe()
	go func() {
		defer close(pieces)
		defer body.Close()
		for buffer := make([]byte, 32<<10); ; {
			n, err := body.Read(buffer)
			if n > 0 {
				pieces <- piece{slices.Clone(buffer[:n]), time.Now().Add(lag())}
			}
			if err != nil {
				return
			}
		}
	}()
	go func() {
		defer func() { into.CloseWithError(context.Cause(ctx)) }()
		for p := range pieces {
			select {
			case <-ctx.Done():
				into.CloseWithError(context.Cause(ctx))
			case <-time.After(time.Until(p.due)):
				_, _ = into.Write(p.data) // The reader may have left.
			}
		}
	}()
}
