package revision

import (
	"path"
	"strings"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/text"
)

// A hash tells people nothing, so messages give an image beside it.

// maxShortImage leaves room for a name and the start of a digest.
const maxShortImage = 48

// ShortImage returns the image of a template's first container, without its registry and folders, or its digest if it has a tag.
func ShortImage(template *cluster.Template) string {
	if template == nil || len(template.Typed.Spec.Containers) == 0 {
		return ""
	}
	image := path.Base(template.Typed.Spec.Containers[0].Image)
	if tagged, _, _ := strings.Cut(image, "@"); strings.Contains(tagged, ":") {
		image = tagged
	}
	// Backticks mark a command in a message.
	return strings.ReplaceAll(text.Truncate(image, maxShortImage), "`", "'")
}

// ShortImage returns that of the revision with the given hash; empty if that is no longer stored.
func (h *History) ShortImage(hash string) string {
	if hash == "" {
		return ""
	}
	if r := h.Find(hash); r != nil {
		return ShortImage(r.Template)
	}
	return ""
}

// WithImages is WithImage for each of some hashes.
func (h *History) WithImages(message string, hashes ...string) string {
	for _, hash := range hashes {
		if strings.Contains(message, hash) {
			message = WithImage(message, hash, h.ShortImage(hash))
		}
	}
	return message
}

// WithImage adds an image in brackets to the first mention of a hash that is a word of its own, and no part of a command.
func WithImage(message, hash, image string) string {
	if hash == "" || image == "" {
		return message
	}
	for end := 0; ; {
		at := strings.Index(message[end:], " "+hash)
		if at < 0 {
			return message
		}
		end += at + 1 + len(hash)
		before, after := message[:end], message[end:]
		if strings.Count(before, "`")%2 == 0 && (after == "" || strings.ContainsAny(after[:1], " ,;:")) {
			return before + " (" + image + ")" + strings.TrimPrefix(after, " ("+image+")")
		}
	}
}
