package capacity_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/analysis/capacity"
)

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestShortages(t *testing.T) {
	index := capacity.NewIndex(
		decode[[]*corev1.Node](t, `[{metadata: {name: node}, status: {allocatable: {cpu: "2", memory: 3999999Ki, pods: "9"}}}]`),
		decode[[]*corev1.Pod](t, `
- metadata: {namespace: shop, name: web}
  spec: {nodeName: node, containers: [{resources: {requests: {cpu: "1"}}, ports: [{hostPort: 80}, {hostPort: 53, hostIP: 10.0.0.1}]}]}
- spec: {nodeName: node, containers: [{resources: {requests: {cpu: "1"}}, ports: [{hostPort: 81}]}]}
  status: {phase: Succeeded}`),
	)
	const noCPU = "[the pod requests 1500m cpu, but the node has 1 free of 2]"
	for spec, want := range map[string]string{
		`containers: [{resources: {requests: {cpu: "1"}}, ports: [{hostPort: 81}]}]`:  "[]",
		`containers: [{resources: {limits: {cpu: 1500m}}}]`:                           noCPU,
		`containers: [{resources: {requests: {cpu: "1"}, limits: {cpu: "9"}}}]`:       "[]",
		`initContainers: [{resources: {requests: {cpu: 1500m}}}]`:                     noCPU,
		`{overhead: {cpu: 500m}, containers: [{resources: {requests: {cpu: "1"}}}]}`:  noCPU,
		`containers: [{resources: {requests: {memory: 4Gi}}}]`:                        "[the pod requests 4Gi memory, but the node has 3906Mi free of 3906Mi]",
		`containers: [{resources: {limits: {example.com/gpu: "1"}}}]`:                 "[the pod requests 1 example.com/gpu, but the node has none]",
		`{hostNetwork: true, containers: [{ports: [{containerPort: 80}]}]}`:           "[host port 80/TCP is held by pod shop/web]",
		`containers: [{ports: [{containerPort: 80}, {hostPort: 80, protocol: UDP}]}]`: "[]",
		`containers: [{ports: [{hostPort: 53, hostIP: 10.0.0.2}]}]`:                   "[]",
		`containers: [{ports: [{hostPort: 53, hostIP: 0.0.0.0}]}]`:                    "[host port 53/TCP is held by pod shop/web]",
		`initContainers: [{ports: [{hostPort: 80}]}]`:                                 "[]",
		`initContainers: [{restartPolicy: Always, ports: [{hostPort: 80}]}]`:          "[host port 80/TCP is held by pod shop/web]",
	} {
		demand := capacity.NewDemand(decode[*corev1.PodSpec](t, spec))
		if got := fmt.Sprint(index.Shortages(demand, "node", nil)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", spec, got, want)
		}
	}
	demand := capacity.NewDemand(decode[*corev1.PodSpec](t, `containers: [{resources: {requests: {cpu: "2"}}, ports: [{hostPort: 80}]}]`))
	if got := index.Shortages(demand, "node", func(pod *corev1.Pod) bool { return pod.Name == "web" }); got != nil {
		t.Errorf("with the other pod gone, got %s", got)
	}
}

func TestAPodThatIsResizedHoldsTheLargerAmount(t *testing.T) {
	nodes := decode[[]*corev1.Node](t, `[{metadata: {name: node}, status: {allocatable: {cpu: "4"}}}]`)
	demand := capacity.NewDemand(decode[*corev1.PodSpec](t, `containers: [{resources: {requests: {cpu: "4"}}}]`))
	for status, free := range map[string]string{
		`containerStatuses: [{name: db, allocatedResources: {cpu: "2"}, resources: {requests: {cpu: "2"}}}]`: "2",
		`containerStatuses: [{name: db, allocatedResources: {cpu: "2"}, resources: {requests: {cpu: "3"}}}]`: "1",
		`containerStatuses: [{name: db, allocatedResources: {cpu: "1"}, resources: {requests: {cpu: "1"}}}]`: "2",
		`containerStatuses: [{name: db, allocatedResources: {cpu: "1"}, resources: {requests: {cpu: "1"}}}],
		 conditions: [{type: PodResizePending, status: "True", reason: Infeasible}]`: "3",
	} {
		pods := decode[[]*corev1.Pod](t, `[{spec: {nodeName: node, containers: [{name: db, resources: {requests: {cpu: "2"}}}]}, status: {`+status+`}}]`)
		if got := capacity.NewIndex(nodes, pods).Shortages(demand, "node", nil); len(got) != 1 || got[0].Free.String() != free {
			t.Errorf("%s: got %s, want %s free", status, got, free)
		}
	}
}

func TestResourcesThatDevicesSupplyAreLeftToTheScheduler(t *testing.T) {
	index := capacity.NewIndex(
		decode[[]*corev1.Node](t, `[{metadata: {name: node}, status: {allocatable: {example.com/fpga: "1"}}}]`),
		decode[[]*corev1.Pod](t, `[{status: {extendedResourceClaimStatus: {requestMappings: [{resourceName: example.com/nic}]}}}]`),
		decode[[]*resourcev1.DeviceClass](t, `[{spec: {extendedResourceName: example.com/gpu}}, {spec: {extendedResourceName: example.com/fpga}}, {}]`)...,
	)
	for name, lacking := range map[string]bool{
		"example.com/gpu": false, "example.com/nic": false, "deviceclass.resource.kubernetes.io/tpu": false,
		// What a node states comes from its device plugin, whatever the classes.
		"example.com/fpga": true, "example.com/other": true,
	} {
		demand := capacity.NewDemand(decode[*corev1.PodSpec](t, `containers: [{resources: {limits: {`+name+`: "2"}}}]`))
		if got := index.Shortages(demand, "node", nil); (len(got) > 0) != lacking {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
