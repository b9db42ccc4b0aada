package plan

import (
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/revision"
)

// Topic is a kind of question.
type Topic uint8

// The values of Topic.
const (
	// Admission asks whether the server would create Revision's pod on Node, once a pod of Replaces is gone.
	Admission Topic = iota
	// Metrics asks whether Gates hold for Nodes.
	Metrics
	// Dependencies asks whether the workloads of WaitFor have rolled out in step with Revision.
	Dependencies
	// Pinning asks whether Revision's pod, if created on Node once a pod of Replaces is gone, would be made Stable's.
	Pinning
)

// Question asks for a fact that no watch supplies. Its Topic says which fields are set.
type Question struct {
	Topic    Topic
	Revision *revision.Revision
	Stable   *revision.Revision
	Node     string
	// Replaces is nil when no pod makes room first, as under surge.
	Replaces *revision.Revision
	Gates    []v1alpha1.PrometheusGate
	Nodes    []string
	WaitFor  []v1alpha1.Dependency

	asked time.Time
	epoch int
	// probe marks a question that only informs the status. No action may rest on its answer.
	probe bool
}

func (q *Question) key() inquiryKey { return inquiryKey{q.Topic, q.Revision.Hash, q.probe} }

// Result is the gist of an answer.
type Result uint8

// The values of Result.
const (
	// pending is the planner's own word for having no recent answer.
	pending Result = iota
	Pass
	Fail
	// Unknown means that the question could not be answered. It neither passes nor fails.
	Unknown
)

// Answer answers a question. Detail says why, unless it passed.
type Answer struct {
	Result Result
	Detail string
	// Gate names the Prometheus gate that failed or is unknown.
	Gate string
	// Ration, if above 0, is how many pods a pass of Admission is good for: a quota has room for no more replacements.
	Ration int
}

const (
	// askInterval is the time from an answer until the question is asked again, and answerLife until it is too old to
	// act on.
	askInterval = 5 * time.Second
	answerLife  = 15 * time.Second
)

// inquiries are the questions asked since the rollout last changed course.
type inquiries struct {
	epoch int
	open  map[inquiryKey]*inquiry
}

type inquiryKey struct {
	topic Topic
	hash  string
	probe bool
}

type inquiry struct {
	outstanding     bool
	answer          Answer
	asked, answered time.Time
}

func (i *inquiries) reset() {
	i.epoch++
	i.open = map[inquiryKey]*inquiry{}
}

// forgetRationed voids the passes that were good for only so many pods. A quota's room means nothing while a pod has
// gone and its replacement has not come.
func (i *inquiries) forgetRationed() {
	for key, inquiry := range i.open {
		if key.topic == Admission && inquiry.answer.Ration > 0 {
			inquiry.answer.Result, inquiry.answered = pending, time.Time{}
		}
	}
}

// Answered takes the answer to a question.
func (p *Planner) Answered(q Question, answer Answer, now time.Time) {
	if q.epoch == p.inquiries.epoch {
		p.inquiries.open[q.key()] = &inquiry{answer: answer, asked: q.asked, answered: now}
	}
}

// ask returns the latest answer to a question, and asks it again when that is due, after complete has added what is
// costly to gather. A pass counts only if it was asked at or after notBefore.
func (s *step) ask(q Question, notBefore time.Time, complete func(*Question)) Answer {
	key := q.key()
	i, ok := s.inquiries.open[key]
	if !ok {
		i = &inquiry{}
		s.inquiries.open[key] = i
	}
	early := i.asked.Before(notBefore)
	if !i.outstanding && (early || s.reached(i.answered.Add(askInterval))) {
		i.outstanding, q.asked, q.epoch = true, s.now, s.inquiries.epoch
		complete(&q)
		s.Questions = append(s.Questions, q)
	}
	if i.answer.Result == Pass && (early || s.now.Sub(i.answered) > answerLife) {
		return Answer{}
	}
	return i.answer
}
