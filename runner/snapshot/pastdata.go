package snapshot

import (
	"bytes"
	"crypto/sha256"
	"io"
	"path"
	"strings"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

// markChangedData adds an empty file for each listed file of a version that is not the same now, so
// that Diff names it. No job reads a version's data.
func (m merge) markChangedData(v Version, past, current *Snapshot) error {
	tree := treeVolume{dir: v.Dir, top: &treeFolder{tree: v.Tree}}
	for at, then := range past.listed {
		if err := m.ctx.Err(); err != nil {
			return err
		}
		if now, ok := current.listed[at]; ok && tree.holds(then, now) {
			continue
		}
		mark, err := m.source.store.put(strings.NewReader(""))
		if err != nil {
			return err
		}
		err = m.add(at, file{blob: mark, data: true})
		m.source.store.release(mark)
		if err != nil {
			return err
		}
	}
	return nil
}

// holds reports whether the version's file at the host path then has the content of the disk's at now.
func (v treeVolume) holds(then, now string) bool {
	folder, err := v.folder(path.Dir(then))
	if err != nil {
		return false
	}
	size, err := folder.tree.Size(path.Base(then))
	if err != nil {
		return false
	}
	today, err := hostpath.OpenFile(now)
	if err != nil {
		return false
	}
	defer today.Close()
	if info, err := today.Stat(); err != nil || info.Size() != size {
		return false
	}
	old, err := folder.tree.Open(path.Base(then))
	if err != nil {
		return false
	}
	defer old.Close()
	a, b := sha256.New(), sha256.New()
	_, errOld := io.Copy(a, io.LimitReader(old, size+1)) // the stated size may be a lie
	_, errNow := io.Copy(b, today)
	return errOld == nil && errNow == nil && bytes.Equal(a.Sum(nil), b.Sum(nil))
}
