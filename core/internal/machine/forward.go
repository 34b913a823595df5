package machine

// A Remote is a [Machine] that is not local. Ask [Machine.IsLocal] instead of asserting this type.
type Remote interface {
	Machine
	Linked()
}
