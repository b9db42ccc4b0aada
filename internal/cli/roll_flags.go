package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	labelselection "k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/text"
)

// countOrPercent is a flag that takes a count or a percentage, of no less than least.
type countOrPercent struct {
	value *intstr.IntOrString
	least int
}

var countOrPercentPattern = regexp.MustCompile(`^([0-9]{1,6})(%?)$`)

func (f *countOrPercent) Set(value string) error {
	if match := countOrPercentPattern.FindStringSubmatch(value); match != nil {
		if n, _ := strconv.Atoi(match[1]); n >= f.least && (match[2] == "" || n <= 100) {
			f.value = new(intstr.Parse(strconv.Itoa(n) + match[2]))
			return nil
		}
	}
	return fmt.Errorf("give a count from %d, or a percentage from %[1]d%% to 100%%", f.least)
}

func (f *countOrPercent) String() string {
	if f.value == nil {
		return ""
	}
	return f.value.String()
}

func (*countOrPercent) Type() string { return "N|N%" }

// paceFlags are the flags that stand for fields of a policy's spec.rollout.
type paceFlags struct {
	set *pflag.FlagSet

	maxUnavailable, maxDown, canary     countOrPercent
	maxFailedNodes                      countOrPercent
	minInterval, soak, progressDeadline time.Duration
	spreadBy, eachValueOf, confirm      string
	waves, nodeConditions               []string
	prePull                             string
	ignoreWorkloads                     bool
	maxRestarts                         int32
}

// defaultPace is that of a policy with an empty spec.rollout.
var defaultPace = policy.Compile(&v1alpha1.DaemonSetPolicy{Spec: v1alpha1.DaemonSetPolicySpec{Rollout: &v1alpha1.Rollout{}}}).Rollout

var prePulls = []string{string(v1alpha1.PrePullFirstWave), string(v1alpha1.PrePullAll), string(v1alpha1.PrePullNever)}

var confirmations = map[string]v1alpha1.Approval{"": v1alpha1.ApprovalAuto, "wave": v1alpha1.ApprovalManual, "node": v1alpha1.ApprovalEachNode}

func (f *paceFlags) addTo(cmd *cobra.Command) {
	f.set, f.maxUnavailable.least = cmd.Flags(), 1
	f.set.Var(&f.maxUnavailable, "max-unavailable", "How many nodes have their pod replaced at once, in every wave (default 1)")
	f.set.Var(&f.maxDown, "max-down", "Wait while more nodes than this are unavailable for reasons of their own (default 10%)")
	f.set.DurationVar(&f.minInterval, "min-interval", 0, "The least time from one deletion to the next")
	f.set.Var(&f.canary, "canary", "Begin with a wave of so many nodes; 0 for none (default 1, unless --wave or --each-value-of is given)")
	f.set.StringVar(&f.spreadBy, "spread-by", "", "Take the canary's nodes evenly from the values of this node label")
	f.set.StringArrayVar(&f.waves, "wave", nil, "Add a wave of the nodes with these labels, such as pool=staging; repeat it to give the order")
	f.set.StringVar(&f.eachValueOf, "each-value-of", "", "Add one wave for each value of this node label, in sorted order")
	f.set.DurationVar(&f.soak, "soak", 0, "How long each wave, the last included, must stay healthy before it passes (default "+text.Duration(defaultPace.Waves[0].FirstSoak)+" for the first wave, and 0 for the others)")
	f.set.StringVar(&f.confirm, "confirm", "", "Ask before each next \"node\" or \"wave\"; the gates are still watched meanwhile")
	f.set.Int32Var(&f.maxRestarts, "max-restarts", defaultPace.MaxRestarts, "Fail when a new pod restarts more often than this")
	f.set.DurationVar(&f.progressDeadline, "progress-deadline", defaultPace.Deadline, "Fail when a node has no available pod for this long")
	f.set.Var(&f.maxFailedNodes, "max-failed-nodes", "How many of the updated nodes may fail without failing the roll; a percentage is rounded down (default "+defaultPace.MaxFailedNodes.String()+")")
	f.set.BoolVar(&f.ignoreWorkloads, "ignore-workloads", false, "Do not fail when other pods suffer on the updated nodes")
	f.set.StringSliceVar(&f.nodeConditions, "node-conditions", nil, "Fail when one of these conditions, such as KernelDeadlock, turns true on a node after its update")
	f.set.StringVar(&f.prePull, "pre-pull", "", "Which nodes pull the new images before their pod is deleted: FirstWave, All or Never (default "+string(defaultPace.PrePull)+")")
	completeFlag(cmd, "pre-pull", cobra.FixedCompletions(prePulls, cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "confirm", cobra.FixedCompletions([]string{"node", "wave"}, cobra.ShellCompDirectiveNoFileComp))
}

// waveFlags shape the waves, which a policy file does alone if there is one.
var waveFlags = []string{"canary", "spread-by", "wave", "each-value-of", "soak", "confirm"}

func (f *paceFlags) validate() error {
	for _, name := range []string{"min-interval", "soak", "progress-deadline", "max-restarts", "timeout"} {
		if value := f.set.Lookup(name).Value.String(); strings.HasPrefix(value, "-") {
			return fmt.Errorf("--%s is %s; it cannot be negative", name, value)
		}
	}
	for _, name := range []string{"spread-by", "each-value-of"} {
		if key := f.set.Lookup(name).Value.String(); f.set.Changed(name) && len(validation.IsQualifiedName(key)) > 0 {
			return fmt.Errorf("--%s %q is not a label's key; give one such as topology.kubernetes.io/zone", name, key)
		}
	}
	for _, kind := range f.nodeConditions {
		if kind == string(corev1.NodeReady) || len(validation.IsQualifiedName(kind)) > 0 {
			return fmt.Errorf("--node-conditions has %q; give conditions that are true when something is wrong, such as KernelDeadlock", kind)
		}
	}
	_, known := confirmations[f.confirm]
	switch i := slices.IndexFunc(waveFlags, f.set.Changed); {
	case f.set.Changed("policy") && i >= 0:
		return fmt.Errorf("--%s cannot be combined with --policy, which gives the waves; put it in the file's spec.rollout.waves", waveFlags[i])
	case !known:
		return fmt.Errorf("--confirm must be node or wave, not %q", f.confirm)
	case f.set.Changed("pre-pull") && !slices.Contains(prePulls, f.prePull):
		return fmt.Errorf("--pre-pull must be FirstWave, All or Never, not %q", f.prePull)
	case f.progressDeadline == 0:
		return errors.New("--progress-deadline must be longer than 0")
	case f.spreadBy != "" && (f.canary.value == nil || f.canarySize() == nil):
		return errors.New("--spread-by needs --canary with the number of nodes to spread; for one wave a value, use --each-value-of")
	case f.confirm == "wave" && f.canarySize() == nil && !f.namesWaves():
		return errors.New("--confirm wave needs waves; leave out --canary 0, or add --wave or --each-value-of")
	}
	return nil
}

func (f *paceFlags) namesWaves() bool { return len(f.waves) > 0 || f.eachValueOf != "" }

// canarySize returns nil if the roll has no canary. As in a policy, the default one makes way for any other wave.
func (f *paceFlags) canarySize() *intstr.IntOrString {
	switch size := f.canary.value; {
	case size == nil && !f.namesWaves():
		return defaultPace.Waves[0].Count
	case size == nil || cluster.Scale(*size, 1) == 0:
		return nil
	default:
		return size
	}
}

// applyTo sets the fields whose flags were given, and the waves if there are none.
func (f *paceFlags) applyTo(rollout *v1alpha1.Rollout) (err error) {
	if rollout.Gates == nil {
		rollout.Gates = &v1alpha1.Gates{}
	}
	for name, apply := range map[string]func(){
		"max-down":          func() { rollout.MaxDown = f.maxDown.value },
		"min-interval":      func() { rollout.MinInterval = v1alpha1.Duration(f.minInterval.String()) },
		"max-failed-nodes":  func() { rollout.Gates.MaxFailedNodes = f.maxFailedNodes.value },
		"pre-pull":          func() { rollout.PrePull = v1alpha1.PrePull(f.prePull) },
		"max-restarts":      func() { rollout.Gates.MaxRestarts = &f.maxRestarts },
		"progress-deadline": func() { rollout.Gates.ProgressDeadline = v1alpha1.Duration(f.progressDeadline.String()) },
	} {
		if f.set.Changed(name) {
			apply()
		}
	}
	if f.ignoreWorkloads {
		rollout.Gates.Workloads = v1alpha1.WorkloadsDisabled
	}
	for _, kind := range f.nodeConditions {
		if kind := v1alpha1.NodeConditionType(kind); !slices.Contains(rollout.Gates.NodeConditions, kind) {
			rollout.Gates.NodeConditions = append(rollout.Gates.NodeConditions, kind)
		}
	}
	if f.maxUnavailable.value != nil {
		rollout.MaxUnavailable = f.maxUnavailable.value
		// A wave's own would override the flag.
		for i := range rollout.Waves {
			rollout.Waves[i].MaxUnavailable = nil
		}
	}
	if len(rollout.Waves) == 0 {
		rollout.Waves, err = f.buildWaves()
	}
	return err
}

func (f *paceFlags) buildWaves() (waves []v1alpha1.Wave, err error) {
	if size := f.canarySize(); size != nil {
		waves = append(waves, v1alpha1.Wave{Name: "canary", Count: size, SpreadBy: v1alpha1.LabelKey(f.spreadBy)})
	}
	for i, wave := range f.waves {
		selector, err := nodeSelector(wave)
		if err != nil {
			return nil, fmt.Errorf("--wave %q: %w; give node labels such as pool=staging", wave, err)
		}
		waves = append(waves, v1alpha1.Wave{Name: fmt.Sprint("wave-", i+1), Selector: selector})
	}
	if key := f.eachValueOf; key != "" {
		waves = append(waves, v1alpha1.Wave{Name: key[strings.LastIndex(key, "/")+1:], EachValueOf: v1alpha1.LabelKey(key)})
	}
	last := v1alpha1.Wave{Name: "rest"}
	if len(waves) == 0 {
		last.Name = "all"
	}
	waves = append(waves, last)
	for i := range waves {
		waves[i].Approval = confirmations[f.confirm]
		if f.set.Changed("soak") {
			waves[i].Soak = v1alpha1.Duration(f.soak.String())
		}
	}
	if f.confirm == "wave" {
		// Nothing comes after the last wave.
		waves[len(waves)-1].Approval = v1alpha1.ApprovalAuto
	}
	return waves, nil
}

// nodeSelector reads what kubectl's -l does. metav1's own parser refuses "!=".
func nodeSelector(written string) (*v1alpha1.NodeSelector, error) {
	requirements, err := labels.ParseToRequirements(written)
	if err != nil {
		return nil, err
	}
	if len(requirements) == 0 {
		return nil, errors.New("it is empty")
	}
	operators := map[labelselection.Operator]metav1.LabelSelectorOperator{
		labelselection.Equals: metav1.LabelSelectorOpIn, labelselection.DoubleEquals: metav1.LabelSelectorOpIn, labelselection.In: metav1.LabelSelectorOpIn,
		labelselection.NotEquals: metav1.LabelSelectorOpNotIn, labelselection.NotIn: metav1.LabelSelectorOpNotIn,
		labelselection.Exists: metav1.LabelSelectorOpExists, labelselection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
	}
	selector := &v1alpha1.NodeSelector{}
	for _, r := range requirements {
		operator, ok := operators[r.Operator()]
		if !ok {
			return nil, errors.New("it cannot compare with < or >")
		}
		selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: r.Key(), Operator: operator, Values: r.ValuesUnsorted()})
	}
	return selector, nil
}
