package plan_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/model/revision"
)

// The rig's ConfigMaps hold one word. A pod reads it as it starts, and crashes if that is "bad". With "sick" it is never Ready,
// and with "slow" it crashes after the first wave's soak.
// It stays Pending if its ConfigMap does not exist, or if it names the Secret "pruned" after the command `prune-secret`.

// editConfig carries out `configmap NAME WORD|none`, `configmaps allowed|unreadable|refused`, `delete-copies` and `prune-secret`,
// and reports whether the command was one of them.
func (r *rig) editConfig(verb string, args []string) bool {
	m := &r.ConfigMaps
	if m.Objects == nil {
		m.Objects = map[string]*corev1.ConfigMap{}
	}
	switch verb {
	case "configmap":
		r.configWrites++
		object := &corev1.ConfigMap{Data: map[string]string{"word": args[1]}}
		object.ResourceVersion = fmt.Sprint(r.configWrites)
		if m.Objects[args[0]] = object; args[1] == "none" {
			delete(m.Objects, args[0])
		}
	case "configmaps":
		m.Unreadable = map[string]string{"unreadable": "no right, as the test says"}[args[0]]
		m.Refused = map[string]string{"refused": "no quota, as the test says"}[args[0]]
	case "delete-copies":
		maps.DeleteFunc(m.Objects, func(_ string, object *corev1.ConfigMap) bool { return configmap.CopiedFor(object) != "" })
	case "prune-secret":
		r.secretPruned = true
	default:
		return false
	}
	r.ConfigMapsChanged()
	return true
}

// mount has the template mount ConfigMaps or Secrets, or one file of each ConfigMap. Commas divide the names.
func (r *rig) mount(kind, names string) {
	var volumes []corev1.Volume
	var mounts []corev1.VolumeMount
	for i, name := range strings.Split(names, ",") {
		source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}
		if kind != "secret" {
			source = corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
				LocalObjectReference: corev1.LocalObjectReference{Name: name}, Optional: new(kind == "optional-config"),
			}}
		}
		mount := corev1.VolumeMount{Name: fmt.Sprint("settings-", i), MountPath: fmt.Sprint("/etc/agent/", i)}
		if kind == "config-file" {
			mount.SubPath = "word"
		}
		volumes, mounts = append(volumes, corev1.Volume{Name: mount.Name, VolumeSource: source}), append(mounts, mount)
	}
	r.template.Spec.Volumes, r.template.Spec.Containers[0].VolumeMounts = volumes, mounts
}

// readConfig has a new pod read what it mounts.
func (r *rig) readConfig(pod *cluster.Pod, rev *revision.Revision) {
	spec, c := &rev.Template.Typed.Spec, r.running[pod.UID]
	if r.secretPruned && configmap.RequiredSecrets(spec).Has("pruned") {
		c.behavior = "stuck"
	}
	uses := configmap.UsesOf(spec)
	var words []string
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		word, suffix, required := "", "", uses[name]
		if copied := rev.Config.Copies[name]; copied != "" {
			name, suffix = copied, "(copy)"
		}
		switch object := r.ConfigMaps.Objects[name]; {
		case object != nil:
			word = object.Data["word"]
		case required:
			word, c.behavior = "missing", "stuck"
		}
		c.behavior = cmp.Or(map[string]string{"bad": "crash", "sick": "unready", "slow": "later"}[word], c.behavior)
		if r.wordRead == nil {
			r.wordRead = map[types.UID]string{}
		}
		words = append(words, word+suffix)
		r.wordRead[pod.UID] = strings.Join(words, ",")
	}
}

// describeConfig says what each node's pod has read, and which copies there are.
func (r *rig) describeConfig() []string {
	if len(r.wordRead) == 0 {
		return nil
	}
	var read, copies []string
	for _, node := range r.nodeNames() {
		for _, pod := range r.podsOn(node) {
			read = append(read, node+"="+r.wordRead[pod.UID])
		}
	}
	for _, object := range r.ConfigMaps.Objects {
		if configmap.CopiedFor(object) != "" {
			copies = append(copies, object.Data["word"])
		}
	}
	slices.Sort(copies)
	return []string{fmt.Sprintf("config: %s; copies: %q", strings.Join(read, " "), copies)}
}
