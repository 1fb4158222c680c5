package pgtest

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/testcontainers/testcontainers-go"
)

func TestDumpShowsEachKindOfChange(t *testing.T) {
	db := New(t)
	db.Exec(t, "create table t (a int); create sequence s")
	before := db.Dump(t)
	other := New(t)
	other.RequireTLS(t)
	other.Admin(t, "alter role "+other.User+" set work_mem = '5MB'")
	if db.Dump(t) != before {
		t.Fatal("the dump changed though the database did not")
	}
	for _, sql := range []string{
		"insert into t values (1)",
		"select nextval('s')",
		"select lo_create(0)",
		"create role stranger",
		"alter role " + db.User + " password 'other'",
		"alter database " + db.Name + " set work_mem = '5MB'",
	} {
		db.Admin(t, sql)
		after := db.Dump(t)
		if after == before {
			t.Errorf("the dump does not show: %s", sql)
		}
		before = after
	}
	db.Admin(t, "drop role stranger")
}

func TestContainerEndsWithAKilledTestBinary(t *testing.T) {
	if os.Getenv("PGTEST_VICTIM") != "" {
		db := New(t)
		fmt.Println(db.server.container.GetContainerID(), db.server.dir)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "PGTEST_VICTIM=1")
	if _, err := victim.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	out, err := victim.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := victim.Start(); err != nil {
		t.Fatal(err)
	}
	var id, dir string
	if _, err := fmt.Fscanln(bufio.NewReader(out), &id, &dir); err != nil {
		t.Fatal(err)
	}
	engine, err := testcontainers.NewDockerClientWithOpts(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	removed, failed := engine.ContainerWait(t.Context(), id, container.WaitConditionRemoved)
	if err := victim.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = victim.Wait()
	select {
	case <-removed:
	case err := <-failed:
		t.Fatal(err)
	}
	if _, err := os.Stat(dir); !os.IsNotExist(err) {
		t.Errorf("the shared folder is left: %v", err)
	}
}
