package client

// FoldAt makes a run fold its evidence when its stream holds this many bytes.
func (r *Run) FoldAt(bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.evidence.foldAt = bytes
}
