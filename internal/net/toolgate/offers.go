package toolgate

// Offers reports whether a server of tools should list this one.
func (l Lists) Offers(name string) bool { return !l.hides(name) }
