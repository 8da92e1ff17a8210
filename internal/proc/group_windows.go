package proc

// A Group is a part of a process's tree. Windows cannot tell one from the rest,
// so it has no members.
type Group struct{}

// NewGroup returns a group.
func (*Process) NewGroup() Group { return Group{} }

// Env returns nothing.
func (Group) Env() []string { return nil }

// Include does nothing.
func (Group) Include(string) {}

// Note does nothing.
func (Group) Note() {}

// End does nothing.
func (Group) End() error { return nil }
