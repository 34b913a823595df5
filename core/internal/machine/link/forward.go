package link

// Linked implements [machine.Remote].
func (Machine) Linked() {}
