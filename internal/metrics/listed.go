package metrics

// List starts a workflow's series at zero. The operator's file names it, so it has a label however many callers have made.
func (d *Decisions) List(workflow string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.workflows[workflow] == nil {
		d.workflows[workflow] = d.newWorkflow(workflow)
	}
}
