package explain

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// trait is a way in which nodes differ.
type trait struct {
	name string
	// of returns a node's value; empty if that is not known.
	of func(*corev1.Node) string
	// cause is set if the trait can make a daemon fail. Any other only says where it does.
	cause bool
	// slight is set for a difference that any two pools of nodes have, such as a patch release.
	slight bool
	// platform is the label of a trait that an image must be built for.
	platform string
}

func nodeOS(n *corev1.Node) string {
	return cmp.Or(n.Labels[corev1.LabelOSStable], n.Status.NodeInfo.OperatingSystem, n.Labels["beta."+corev1.LabelOSStable])
}

func nodeArchitecture(n *corev1.Node) string {
	return cmp.Or(n.Labels[corev1.LabelArchStable], n.Status.NodeInfo.Architecture, n.Labels["beta."+corev1.LabelArchStable])
}

// computeLabels tell nodes on which a daemon meets another environment than on an ordinary machine.
var computeLabels = []string{"eks.amazonaws.com/compute-type", "sandbox.gke.io/runtime", "kubernetes.azure.com/kata-vm-isolation"}

func kindOfCompute(n *corev1.Node) string {
	for _, key := range computeLabels {
		if value, has := n.Labels[key]; has {
			return key + "=" + value
		}
	}
	return "ordinary"
}

var minorVersion = regexp.MustCompile(`^\D*\d+\.\d+`)

// releaseOf shortens a version to its first two numbers.
func releaseOf(version func(*corev1.Node) string) func(*corev1.Node) string {
	return func(n *corev1.Node) string { return cmp.Or(minorVersion.FindString(version(n)), version(n)) }
}

func runtimeVersion(n *corev1.Node) string { return n.Status.NodeInfo.ContainerRuntimeVersion }
func kernelVersion(n *corev1.Node) string  { return n.Status.NodeInfo.KernelVersion }
func kubeletVersion(n *corev1.Node) string { return n.Status.NodeInfo.KubeletVersion }
func osImage(n *corev1.Node) string        { return n.Status.NodeInfo.OSImage }

// causes are the traits that can make a daemon fail, the likeliest first. Of two with one name, the first is the coarser.
var causes = []trait{
	{name: "operating system", of: nodeOS, cause: true, platform: corev1.LabelOSStable},
	{name: "architecture", of: nodeArchitecture, cause: true, platform: corev1.LabelArchStable},
	{name: "kind of compute", of: kindOfCompute, cause: true},
	{name: "container runtime", of: releaseOf(runtimeVersion), cause: true},
	{name: "kernel", of: releaseOf(kernelVersion), cause: true},
	{name: "kubelet", of: releaseOf(kubeletVersion), cause: true},
	{name: "OS image", of: releaseOf(osImage), cause: true},
	{name: "container runtime", of: runtimeVersion, cause: true, slight: true},
	{name: "kernel", of: kernelVersion, cause: true, slight: true},
	{name: "kubelet", of: kubeletVersion, cause: true, slight: true},
	{name: "OS image", of: osImage, cause: true, slight: true},
}

// labelTraits has a trait for each of a node's labels, the instance type and the zone first.
func labelTraits(node *corev1.Node) (traits []trait) {
	first := []string{corev1.LabelInstanceTypeStable, corev1.LabelTopologyZone}
	for _, key := range slices.Concat(first, slices.DeleteFunc(slices.Sorted(maps.Keys(node.Labels)), func(key string) bool { return slices.Contains(first, key) })) {
		traits = append(traits, trait{name: "label " + key, of: func(n *corev1.Node) string {
			if value, has := n.Labels[key]; has {
				return key + "=" + value
			}
			return "no " + key
		}})
	}
	return traits
}

// contrast is a trait in which the nodes where a daemon fails differ from all those where it works.
type contrast struct {
	trait

	failing, working []string
	// nodes counts the failing nodes that have one of the failing values.
	nodes int
}

// contrastBy compares nodes by one trait. It holds if three in four of the bad nodes have values that no good one has, and
// share them: a value that each node has to itself explains nothing.
func contrastBy(t trait, bad, good []*corev1.Node) (c contrast, holds bool) {
	working, failing := map[string]bool{}, map[string]bool{}
	for _, node := range good {
		working[t.of(node)] = true
	}
	for _, node := range bad {
		if value := t.of(node); value != "" && !working[value] {
			failing[value], c.nodes = true, c.nodes+1
		}
	}
	c.trait, c.failing, c.working = t, slices.Sorted(maps.Keys(failing)), slices.Sorted(maps.Keys(working))
	return c, len(good) > 0 && !working[""] && c.nodes > 0 && 4*c.nodes >= 3*len(bad) && len(failing) <= max(1, c.nodes/2)
}

// contrasts returns how the bad nodes differ from the good: in possible causes or, if in none, in labels.
func contrasts(bad, good []*corev1.Node) (found []contrast) {
	add := func(traits []trait) {
		for _, t := range traits {
			if c, holds := contrastBy(t, bad, good); holds && !slices.ContainsFunc(found, func(o contrast) bool { return o.name == t.name }) {
				found = append(found, c)
			}
		}
	}
	// One node differs from the rest in some label, and any few from a single other.
	if add(causes); len(found) == 0 && len(bad) > 1 && len(good) > 1 {
		add(labelTraits(bad[0]))
	}
	return found
}

// fails reports whether a node has one of the failing values.
func (c contrast) fails(node *corev1.Node) bool { return slices.Contains(c.failing, c.of(node)) }

// String is "architecture arm64", or "zone=a".
func (c contrast) String() string {
	if !c.cause {
		return strings.Join(c.failing, " or ")
	}
	return c.name + " " + strings.Join(c.failing, " or ")
}

// contrastsNamed is how many contrasts a diagnosis names.
const contrastsNamed = 4

// describeContrasts gives the failing nodes' values. Nodes that differ in platform differ in most else, which is left out.
func describeContrasts(all []contrast) string {
	if all[0].platform != "" {
		return all[0].String()
	}
	var phrases []string
	for _, c := range all[:min(contrastsNamed, len(all))] {
		phrases = append(phrases, c.String())
	}
	return strings.Join(phrases, " and ")
}
