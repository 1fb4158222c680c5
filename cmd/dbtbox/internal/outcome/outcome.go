// Package outcome keeps what a detached job would have shown on its terminal, for the person who
// started it. That may quote rows and vars, so it is kept apart from the job records, which agents
// read. Only the command line may import this package.
package outcome

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/runner/text"
)

const (
	version = 1
	folder  = "detached"
	// maxKept is the most outcomes that are kept. The runner bounds the result in each.
	maxKept = 100
	// maxLog is the size of the end of the log that is kept, and maxLine that of any one line.
	maxLog, maxLine = 256 << 10, 16 << 10
	// lineOverhead is the size of a line's keys, number and time in JSON.
	lineOverhead = 70
)

// An Outcome is one file's content.
type Outcome struct {
	Version int             `json:"version"`
	Result  json.RawMessage `json:"result"` // as --format json prints it
	Text    string          `json:"text"`   // the tool's part of the result, as a pipe gets it
	Cause   string          `json:"cause,omitempty"`
	Log     []records.Line  `json:"log"`
}

// A Draft is the outcome of a job that is under way. Its file stays locked until it is written, so
// that a reader who has seen the job's final record can wait for it.
type Draft struct {
	file    *os.File
	log     []records.Line
	seq     int64
	logSize int
}

// Begin starts a job's outcome, and removes the oldest others so that at most keep are left.
func Begin(stateDir, id string, keep int) (*Draft, error) {
	dir := filepath.Join(stateDir, folder)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	prune(dir, min(keep, maxKept)-1)
	file, err := openLocked(path(stateDir, id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	return &Draft{file: file}, nil
}

// Log adds an event to the log, unless it is only a count.
func (d *Draft) Log(e runner.Event) {
	if e.Total > 0 {
		return
	}
	d.seq++
	line := records.Line{Seq: d.seq, Time: time.Now().UTC(), Text: text.Cut(e.Text, maxLine)}
	d.log, d.logSize = append(d.log, line), d.logSize+len(line.Text)+lineOverhead
	for d.logSize > maxLog {
		d.log, d.logSize = d.log[1:], d.logSize-len(d.log[0].Text)-lineOverhead
	}
}

// Finish writes the outcome, and lets its readers in.
func (d *Draft) Finish(result *runner.Result) error {
	var w text.Writer
	result.RenderOutput(&w)
	o := Outcome{Version: version, Text: w.String(), Log: d.log}
	if e := result.Error; e != nil && e.Cause != nil {
		o.Cause = text.Cut(e.Cause.Error(), maxLine)
	}
	var err error
	if o.Result, err = result.MarshalJSON(); err == nil {
		err = json.NewEncoder(d.file).Encode(o)
	}
	return errors.Join(err, d.file.Close())
}

// Read returns the outcome of a job that has ended, and waits if that is still being written. It
// returns nil if the job was not detached, its process was killed, or the outcome has aged out.
func Read(stateDir, id string) (*Outcome, error) {
	file, err := openLocked(path(stateDir, id), os.O_RDONLY, unix.LOCK_SH)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	var o Outcome
	switch err := json.NewDecoder(file).Decode(&o); {
	case errors.Is(err, io.EOF):
		return nil, nil
	case o.Version > version:
		return nil, fmt.Errorf("%s has format %d, and needs a newer dbtbox", file.Name(), o.Version)
	case err != nil || o.Version < 1:
		return nil, fmt.Errorf("%s is damaged, and can be deleted", file.Name())
	}
	return &o, nil
}

func path(stateDir, id string) string {
	return filepath.Join(stateDir, folder, filepath.Base(id)+".json")
}

// prune removes all but the newest files, and spares those of jobs under way. What it can't remove
// is left for the next time.
func prune(dir string, keep int) {
	entries, _ := os.ReadDir(dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int {
		return cmp.Or(a.ModTime().Compare(b.ModTime()), cmp.Compare(a.Name(), b.Name()))
	})
	for _, info := range files[:max(0, len(files)-max(0, keep))] {
		if file, err := openLocked(filepath.Join(dir, info.Name()), os.O_RDONLY, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			_ = os.Remove(file.Name())
			file.Close()
		}
	}
}

func openLocked(name string, flag, how int) (*os.File, error) {
	file, err := os.OpenFile(name, flag, 0o600)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(file.Fd()), how)
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("lock %s: %w", name, err)
	}
	return file, nil
}
