package watch

import (
	"os"
	"testing"
)

func watching(t *testing.T, dir string, files ...string) *Set {
	t.Helper()
	folder, err := os.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	s := New()
	t.Cleanup(s.Close)
	s.Folder(int(folder.Fd()))
	for _, name := range files {
		s.File(int(folder.Fd()), name)
	}
	return s
}

func TestAFileSystemThatRaisesNoEventsIsInDoubt(t *testing.T) {
	if !watching(t, "/proc/sys").Changed() {
		t.Error("it counts as unchanged")
	}
}

func TestASetPastTheBudgetIsInDoubtAndGivesItsWatchesBack(t *testing.T) {
	t.Setenv("TMPDIR", "/dev/shm")
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/a", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	others := budget() - 1
	spent.Add(others)
	defer spent.Add(-others)
	if !watching(t, dir, "a").Changed() || watching(t, dir, "missing").Changed() {
		t.Error("want room for one watch, and no more")
	}
}
