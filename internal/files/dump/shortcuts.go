package dump

import (
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// shortcuts make the decoding of one dump cheaper, and change nothing that
// snapshot.Trim keeps.
func shortcuts() json.Options {
	return json.WithUnmarshalers(json.JoinUnmarshalers(
		skip[[]metav1.ManagedFieldsEntry](),
		skip[[]corev1.Volume](),
		skip[[]corev1.VolumeMount](),
		skip[[]corev1.VolumeMountStatus](),
		skip[[]corev1.EnvVar](),
		skip[[]corev1.HostIP](),
		skip[[]corev1.PodIP](),
		skip[*corev1.SecurityContext](),
		skip[*corev1.PodSecurityContext](),
		skip[[]corev1.ContainerImage](),
		skip[[]corev1.NodeAddress](),
		share[map[string]string](),
		share[[]metav1.OwnerReference](),
		share[[]corev1.Toleration](),
		share[[]corev1.ContainerPort](),
		share[*corev1.Probe](),
		share[corev1.ResourceRequirements](),
		share[corev1.ResourceList](),
		reserve[corev1.PodCondition](5),
		reserve[corev1.NodeCondition](4),
		json.UnmarshalFromFunc(decodeTime),
	))
}

func skip[T any]() *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, _ *T) error { return decoder.SkipValue() })
}

// share decodes a value once for all the replicas that repeat it.
func share[T any]() *json.Unmarshalers {
	const remembered = 4096
	var mutex sync.Mutex
	seen := map[string]T{}
	return json.UnmarshalFunc(func(text []byte, into *T) error {
		mutex.Lock()
		value, found := seen[string(text)]
		mutex.Unlock()
		if found {
			*into = value
			return nil
		}
		if err := json.Unmarshal(text, into); err != nil {
			return err
		}
		mutex.Lock()
		defer mutex.Unlock()
		if len(seen) == remembered {
			clear(seen)
		}
		seen[string(text)] = *into
		return nil
	})
}

// reserve gives a slice its usual size, and leaves the filling to the decoder.
func reserve[T any](usual int) *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(_ *jsontext.Decoder, into *[]T) error {
		*into = make([]T, 0, usual)
		return errors.ErrUnsupported
	})
}

// decodeTime spares each timestamp the second decoder of Time.UnmarshalJSON.
func decodeTime(decoder *jsontext.Decoder, into *metav1.Time) error {
	token, err := decoder.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return err
	}
	parsed, err := time.Parse(time.RFC3339, token.String())
	into.Time = parsed.Local()
	return err
}
