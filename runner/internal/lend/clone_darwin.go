package lend

import (
	"os"

	"golang.org/x/sys/unix"
)

func clone(src *os.File, dst string) bool {
	return unix.Fclonefileat(int(src.Fd()), unix.AT_FDCWD, dst, unix.CLONE_NOOWNERCOPY) == nil
}
