package cluster

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
)

// These are protobuf field numbers, which Kubernetes never changes.
const (
	podSpec                 protowire.Number = 2
	specContainers          protowire.Number = 2
	specNodeName            protowire.Number = 10
	specAffinity            protowire.Number = 18
	specInitContainers      protowire.Number = 20
	containerName           protowire.Number = 1
	containerReadinessProbe protowire.Number = 11
	containerRestartPolicy  protowire.Number = 24
)

// UnmarshalLeanPod decodes a pod from protobuf, but of its spec only what this package reads: the node, the affinity,
// and the names, readiness probes and restart policies of the containers and init containers. The rest is most of the
// cost of watching a cluster's pods.
func UnmarshalLeanPod(data []byte) (*corev1.Pod, error) {
	var pod corev1.Pod
	err := eachField(data, func(f field) error {
		if f.number == podSpec {
			return unmarshalLeanSpec(f.message, &pod.Spec)
		}
		return pod.Unmarshal(f.encoded)
	})
	if err != nil {
		return nil, fmt.Errorf("decode a pod: %w", err)
	}
	return &pod, nil
}

func unmarshalLeanSpec(data []byte, spec *corev1.PodSpec) error {
	return eachField(data, func(f field) error {
		switch f.number {
		case specNodeName, specAffinity:
			return spec.Unmarshal(f.encoded)
		case specContainers:
			return appendLeanContainer(f.message, &spec.Containers)
		case specInitContainers:
			return appendLeanContainer(f.message, &spec.InitContainers)
		default:
			return nil
		}
	})
}

func appendLeanContainer(data []byte, containers *[]corev1.Container) error {
	*containers = append(*containers, corev1.Container{})
	container := &(*containers)[len(*containers)-1]
	return eachField(data, func(f field) error {
		if f.number == containerName || f.number == containerReadinessProbe || f.number == containerRestartPolicy {
			return container.Unmarshal(f.encoded)
		}
		return nil
	})
}

// field is one field of a protobuf message.
type field struct {
	number protowire.Number
	// encoded is the field with its tag, which the parent message's generated Unmarshal merges into the parent.
	encoded []byte
	// message is the content of a length-delimited field.
	message []byte
}

func eachField(data []byte, visit func(field) error) error {
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return protowire.ParseError(size)
		}
		f := field{number: number, encoded: data[:size]}
		if kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(data)
			f.message, _ = protowire.ConsumeBytes(data[tagSize:])
		}
		if err := visit(f); err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}
