package hostpath

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAKernelWithoutOpenat2FollowsNoLinkEither(t *testing.T) {
	root := Follow(t.TempDir())
	if err := errors.Join(os.MkdirAll(root+"/real/d", 0o755), os.Symlink("real", root+"/link")); err != nil {
		t.Fatal(err)
	}
	for name, opens := range map[string]bool{"/real/d": true, "/link": false, "/link/d": false} {
		fd, err := openByNames(root+name, unix.O_RDONLY)
		if err == nil {
			_ = unix.Close(fd)
		}
		if opens != (err == nil) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}
