package duckfile

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

const (
	aclAttribute = "system.posix_acl_access"
	// lentAttribute marks a file whose access list is ours. It holds the group's bits of its mode,
	// which the list's mask takes the place of.
	lentAttribute = "user.dbtbox.lent"
)

// An acl is as in the kernel's posix_acl_xattr.h, with its entries in the order of their tags.
type acl struct {
	Version                        uint32
	Owner, User, Group, Mask, Rest aclEntry
}

type aclEntry struct {
	Tag, Rights uint16
	ID          uint32
}

// admit lets one more user read and write a file that has no access list.
func admit(f *os.File, user uint32) error {
	if _, err := unix.Fgetxattr(fd(f), aclAttribute, nil); !errors.Is(err, unix.ENODATA) {
		return errors.ErrUnsupported
	}
	info, err := f.Stat()
	if err != nil {
		return err
	}
	const readWrite, noID = 0o6, ^uint32(0)
	mode := uint16(info.Mode().Perm())
	list, err := binary.Append(nil, binary.LittleEndian, acl{
		Version: 2,
		Owner:   aclEntry{0x01, mode >> 6, noID},
		User:    aclEntry{0x02, readWrite, user},
		Group:   aclEntry{0x04, mode >> 3 & 0o7, noID},
		Mask:    aclEntry{0x10, mode>>3&0o7 | readWrite, noID},
		Rest:    aclEntry{0x20, mode & 0o7, noID},
	})
	if err != nil {
		return err
	}
	// Only the owner can do this, and nobody else could undo the rest.
	if err := f.Chmod(info.Mode()); err != nil {
		return err
	}
	if err := unix.Fsetxattr(fd(f), lentAttribute, []byte{byte(mode & 0o070)}, 0); err != nil {
		return err
	}
	return unix.Fsetxattr(fd(f), aclAttribute, list, 0)
}

// dismiss undoes admit. It leaves any other file alone.
func dismiss(f *os.File) error {
	var group [1]byte
	if n, _ := unix.Fgetxattr(fd(f), lentAttribute, group[:]); n != len(group) {
		return nil
	}
	info, err := f.Stat()
	if err != nil {
		return err
	}
	// The mode comes first, or the group would have the mask's rights for a moment.
	if err := f.Chmod(info.Mode() &^ (0o070 &^ fs.FileMode(group[0]))); err != nil {
		return err
	}
	for _, attribute := range []string{aclAttribute, lentAttribute} {
		if err := unix.Fremovexattr(fd(f), attribute); err != nil && !errors.Is(err, unix.ENODATA) {
			return err
		}
	}
	return nil
}
