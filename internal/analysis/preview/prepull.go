package preview

import (
	_ "crypto/sha256" // A reference with a digest parses only if its algorithm is linked.
	_ "crypto/sha512"
	"fmt"
	"slices"

	"github.com/distribution/reference"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

// PrePull is the nodes that pull the images before their pod is touched.
type PrePull struct {
	Images []string `json:"images"`
	Nodes  []string `json:"nodes"`
}

// unpullable returns an image of the new template that no node can pull, if there is one. A plan asks no registry, so it knows only
// of a name that is malformed, and of one that nodes fail to pull today while none has it.
func (p *previewer) unpullable() *cluster.PullError {
	images := p.applied.History.Current.Images()
	for _, image := range images {
		if _, err := reference.ParseNormalizedNamed(image); err != nil && image != "" {
			return &cluster.PullError{Image: fmt.Sprintf("%q", image), Message: "it is not a valid name of an image", Invalid: true}
		}
	}
	var failing []*cluster.PullError
	for _, pod := range p.after.Helpers {
		if pod.Purpose == cluster.PrePull && pod.PullError != nil {
			failing = append(failing, pod.PullError)
		}
	}
	had := map[string]bool{}
	for _, pod := range p.after.Pods {
		if r := p.applied.History.Find(pod.Hash()); r != nil && pod.Ready && !had[r.Hash] {
			had[r.Hash] = true
			images = slices.DeleteFunc(images, func(image string) bool { return slices.Contains(r.Images(), image) })
		}
	}
	if i := slices.IndexFunc(failing, func(e *cluster.PullError) bool { return slices.Contains(images, e.Image) }); i >= 0 && !p.changesCredentials() {
		return failing[i]
	}
	return nil
}

// changesCredentials reports whether the change may be what mends a pull.
func (p *previewer) changesCredentials() bool {
	if p.before == nil {
		return true
	}
	was, is := &p.before.DaemonSet.Template.Typed.Spec, &p.after.DaemonSet.Template.Typed.Spec
	return !slices.Equal(was.ImagePullSecrets, is.ImagePullSecrets) || was.ServiceAccountName != is.ServiceAccountName
}

func (p *previewer) warnUnpullable() {
	if e := p.fits.unpullable; e != nil {
		p.result.warn(Finding{Code: ImageNotPullable, Message: "image " + e.Image + " cannot be pulled: " + e.Message, Fix: "check its name and tag, and the pull secrets"})
	}
}

// help stands in for the kubelet of a helper pod. A pull is taken to need no time, as today's pods do not show how long theirs took.
func (s *simulation) help(pod *cluster.Helper, h *revision.Helper) {
	if h.Purpose != cluster.PrePull {
		return
	}
	if s.prePull == nil {
		s.prePull = &PrePull{Images: h.Revision.Images()}
	}
	if s.prePull.Nodes = append(s.prePull.Nodes, h.Node); s.kubelet.fits.unpullable != nil {
		pod.Stage, pod.PullError = cluster.Sandboxed, s.kubelet.fits.unpullable
	}
}

// pullTrouble returns that of a new pod, if its image cannot be pulled.
func (k *kubelet) pullTrouble(r *revision.Revision) *cluster.Trouble {
	if e := k.fits.unpullable; e != nil && r.Template == k.sim.DaemonSet.Template {
		return &cluster.Trouble{Kind: cluster.ImagePull, Container: r.Template.Typed.Spec.Containers[0].Name, Detail: e.Image}
	}
	return nil
}
