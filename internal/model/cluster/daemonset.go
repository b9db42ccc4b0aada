package cluster

import (
	"fmt"
	"math"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/internal/text"
)

var (
	// Kind identifies DaemonSet.
	Kind = appsv1.SchemeGroupVersion.WithKind("DaemonSet")
	// Resource is where DaemonSets are served.
	Resource = appsv1.SchemeGroupVersion.WithResource("daemonsets")
)

const defaultHistoryLimit = 10

// Template is a pod template in two forms. Pods and revisions are made from Raw, so that fields newer than our
// libraries survive; decisions read Typed.
type Template struct {
	Raw   map[string]any
	Typed corev1.PodTemplateSpec
}

// NewTemplate takes a template as decoded from the server's JSON.
func NewTemplate(raw map[string]any) (*Template, error) {
	t := &Template{Raw: raw}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw, &t.Typed); err != nil {
		return nil, fmt.Errorf("read pod template: %w", err)
	}
	return t, nil
}

// Strategy is a DaemonSet's update strategy.
type Strategy struct {
	OnDelete bool
	// Surge is set when a node's new pod starts before its old one stops.
	Surge bool
	// Budget is maxSurge under surge, and maxUnavailable otherwise.
	Budget intstr.IntOrString
}

// Pace gives the budget under its field's name, as in "maxSurge 10%".
func (s Strategy) Pace() string {
	if s.Surge {
		return "maxSurge " + s.Budget.String()
	}
	return "maxUnavailable " + s.Budget.String()
}

// DaemonSet is what decisions read of a DaemonSet.
type DaemonSet struct {
	Namespace   string
	Name        string
	UID         types.UID
	Created     time.Time
	Generation  int64
	Labels      map[string]string
	Annotations map[string]string
	Terminating bool
	// HasOperator is set if another object controls the DaemonSet.
	HasOperator bool
	// Selector matches nothing if the DaemonSet's own is empty; see SelectsAll.
	Selector labels.Selector
	// SelectsAll is set for an empty selector. Such a DaemonSet is left alone, or it would claim every pod.
	SelectsAll bool
	Template   *Template
	// TemplateGeneration is the server's count of template changes; empty if it is not an integer.
	TemplateGeneration string
	Strategy           Strategy
	MinReady           time.Duration
	HistoryLimit       int
	Status             appsv1.DaemonSetStatus
}

// NewDaemonSet reduces a DaemonSet as decoded from the server's JSON. It keeps a reference to the template.
func NewDaemonSet(object *unstructured.Unstructured) (*DaemonSet, error) {
	var typed appsv1.DaemonSet
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed); err != nil {
		return nil, fmt.Errorf("read DaemonSet %s/%s: %w", object.GetNamespace(), object.GetName(), err)
	}
	selector, err := metav1.LabelSelectorAsSelector(typed.Spec.Selector)
	if err != nil {
		return nil, fmt.Errorf("read DaemonSet %s/%s: spec.selector: %w", typed.Namespace, typed.Name, err)
	}
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template")
	raw, _ := field.(map[string]any)
	ds := &DaemonSet{
		Namespace:    typed.Namespace,
		Name:         typed.Name,
		UID:          typed.UID,
		Created:      typed.CreationTimestamp.Time,
		Generation:   typed.Generation,
		Labels:       typed.Labels,
		Annotations:  typed.Annotations,
		Terminating:  typed.DeletionTimestamp != nil,
		HasOperator:  metav1.GetControllerOfNoCopy(&typed) != nil,
		Selector:     selector,
		Template:     &Template{Raw: raw, Typed: typed.Spec.Template},
		Strategy:     newStrategy(typed.Spec.UpdateStrategy),
		MinReady:     time.Duration(typed.Spec.MinReadySeconds) * time.Second,
		HistoryLimit: int(ptr.Deref(typed.Spec.RevisionHistoryLimit, defaultHistoryLimit)),
		Status:       typed.Status,
	}
	if selector.Empty() {
		ds.Selector, ds.SelectsAll = labels.Nothing(), true
	}
	if n, err := strconv.ParseInt(typed.Annotations[appsv1.DeprecatedTemplateGeneration], 10, 64); err == nil {
		ds.TemplateGeneration = strconv.FormatInt(n, 10)
	}
	return ds, nil
}

func newStrategy(strategy appsv1.DaemonSetUpdateStrategy) Strategy {
	s := Strategy{OnDelete: strategy.Type == appsv1.OnDeleteDaemonSetStrategyType, Budget: intstr.FromInt32(1)}
	switch update := strategy.RollingUpdate; {
	case update == nil:
	case !s.OnDelete && nonZero(update.MaxSurge):
		s.Surge, s.Budget = true, *update.MaxSurge
	case nonZero(update.MaxUnavailable):
		s.Budget = *update.MaxUnavailable
	}
	return s
}

func nonZero(amount *intstr.IntOrString) bool {
	return amount != nil && Scale(*amount, 100) > 0
}

// Scale resolves a count, or a percentage of total rounded up. A malformed amount is 0.
func Scale(amount intstr.IntOrString, total int) int {
	n, err := intstr.GetScaledValueFromIntOrPercent(&amount, total, true)
	if err != nil {
		return 0
	}
	return n
}

// ScaleDown is Scale, with a percentage rounded down.
func ScaleDown(amount intstr.IntOrString, total int) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(&amount, total, false)
	return n
}

// Count converts a number of nodes for an API field.
func Count(n int) int32 { return int32(max(0, min(n, math.MaxInt32))) }

// OwnerReference returns the reference that marks an object as controlled by the DaemonSet.
func (ds *DaemonSet) OwnerReference() metav1.OwnerReference {
	return *metav1.NewControllerRef(&metav1.ObjectMeta{Name: ds.Name, UID: ds.UID}, Kind)
}

// Commands writes the commands that are about the DaemonSet.
func (ds *DaemonSet) Commands() text.DaemonSet {
	return text.DaemonSet{Namespace: ds.Namespace, Name: ds.Name}
}
