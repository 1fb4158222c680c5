// Package box is the sandbox's contract with files added: how they are put in a box, and how what
// it wrote is collected. Mounting keeps it with hard links, for an engine on this machine, and
// streaming sends the files to an engine elsewhere.
//
// It knows nothing of what the files are.
package box

import (
	"context"
	"io"

	"github.com/dbtbox/dbtbox/sandbox"
)

// Where a box has its files. Every folder and name in this package is relative to one of the two.
const (
	ReadOnlyDir = "/box"
	WritableDir = "/out"
)

// An Engine starts boxes.
type Engine interface {
	// Start returns once the box's program runs. ctx bounds the start only.
	Start(ctx context.Context, spec Spec) (Box, error)
}

// A Spec describes one box.
type Spec struct {
	sandbox.Spec
	// Links maps names in ReadOnlyDir to the paths in the box that they lead to.
	Links map[string]string
	// Outputs are the folders in WritableDir that the box may write. With none, it has no WritableDir.
	Outputs []string
	Views   []View
}

// A View shows one of a box's folders at another path too. It is writable if the folder is among
// the outputs. Any other is read-only, and is made if need be.
type View struct {
	Folder string
	Path   string // absolute
}

// A Box is a running program and its files. Only Intact may be called while another call is under way.
type Box interface {
	sandbox.Box
	// Put makes a read-only folder hold exactly these files. Only what has changed since the last
	// Put of that folder is moved. After an error, the folder's content is unknown.
	Put(ctx context.Context, folder string, files Files) error
	// Copy makes a new read-only file.
	Copy(ctx context.Context, name string, content io.Reader) error
	// Collect returns a host folder with what the box left in one of its outputs. The box has been
	// closed. The content is untrusted, and stays until Remove.
	Collect(ctx context.Context, output string) (dir string, err error)
	// Intact reports whether the box still has the files that were put in it.
	Intact() bool
	// Remove removes the files of a box that has been closed.
	Remove() error
}

// A Tree is a set of files on the host that never change, and that anyone may read.
type Tree struct {
	hashes map[string]string
	source func(name string) string
}

// NewTree takes a hash of each file's content by its slash-separated name, and a function that
// says where a file is on the host.
func NewTree(hashes map[string]string, source func(name string) string) Tree {
	return Tree{hashes, source}
}

// Files are a Tree, or a value that embeds one.
type Files interface{ tree() Tree }

func (t Tree) tree() Tree { return t }
