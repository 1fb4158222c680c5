//go:build !linux

package watch

// A Set is always in doubt here. macOS's kqueue needs a descriptor for each file, and its FSEvents come late.
type Set struct{}

// New returns an empty set.
func New() *Set { return &Set{} }

// Folder does nothing.
func (*Set) Folder(int) {}

// File does nothing.
func (*Set) File(int, string) {}

// Doubt does nothing.
func (*Set) Doubt() {}

// Changed reports true.
func (*Set) Changed() bool { return true }

// Close does nothing.
func (*Set) Close() {}
