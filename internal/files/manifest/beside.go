package manifest

import (
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/analysis/admit"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
)

// readBeside keeps an object that bears on the pods of the DaemonSets. It leaves a missing namespace missing.
func (m *Manifests) readBeside(o *Object) error {
	object, namespaced := snapshot.NewPrerequisite(o.GroupVersionKind().GroupKind())
	if o.Kind == "Namespace" && o.APIVersion == "v1" {
		object = &corev1.Namespace{}
	}
	if object == nil {
		if admit.MayMake(o.Kind) {
			// What cannot be read makes nothing, and is the API server's to refuse.
			if doc, err := o.Document(); err == nil {
				m.Beside.Others = append(m.Beside.Others, doc.Object)
			}
		}
		return nil
	}
	if err := o.Decode(object); err != nil {
		// No template can name an object that has only a generateName.
		if doc, docErr := o.Document(); docErr == nil && doc.Object.GetName() == "" {
			return nil
		}
		return err
	}
	if snapshot.Trim(object); !namespaced {
		object.SetNamespace("")
	}
	if namespace, is := object.(*corev1.Namespace); is {
		m.Beside.Namespaces = append(m.Beside.Namespaces, namespace)
	}
	m.Beside.Add(object)
	return nil
}
