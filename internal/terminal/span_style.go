package terminal

// Style returns the span's style.
func (s Span) Style() Style { return s.style }
