package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAServerFollowsTheLinkToEachNewCheckout(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	git := filepath.Join(p.Root, "git")
	link := git + "/current"
	// sync does as git-sync does, and returns the project's folder.
	sync := func(n int) string {
		tree := fmt.Sprint(".worktrees/", n)
		for name, content := range map[string]string{
			"shop/dbt_project.yml": "name: tiny\nprofile: tiny", "shop/packages.yml": "packages: [{local: ../shared}]",
			"shop/models/m.sql":      fmt.Sprintf("select %d + {{ shared.tens() }} as n", n),
			"shared/dbt_project.yml": "name: shared", "shared/macros/tens.sql": fmt.Sprintf("{%% macro tens() %%}%d0{%% endmacro %%}", n),
		} {
			p.Write(filepath.Join(git, tree, name), content)
		}
		dir := filepath.Join(git, tree, "shop")
		p.Must(errors.Join(os.Mkdir(dir+"/dbt_packages", 0o755), os.Symlink("../../shared", dir+"/dbt_packages/shared")))
		p.Must(os.Symlink(tree, git+"/next"))
		p.Must(os.Rename(git+"/next", link))
		p.Must(os.RemoveAll(fmt.Sprint(git, "/.worktrees/", n-1)))
		return dir
	}
	p.Env = []string{"DBTBOX_PROJECT_DIR=" + link + "/shop", "DBTBOX_ALLOW_DIRS=" + link + "/shared"}
	sync(1)
	c := p.serve()
	show := func() result { return c.call(t, "dbt_show", args{"models": "m", "project_dir": "current/shop"}) }
	first := show().mustSucceed()
	wantPhrases(t, first.field("rows"), "[[11]]")

	sync(2)
	wantPhrases(t, show().mustSucceed().field("rows"), "[[22]]")
	wantPhrases(t, c.call(t, "dbt_jobs", nil).mustSucceed().raw, first.JobID)
	p.job("ls").mustSucceed()
	if listed := p.Records("list"); len(listed) < 4 || listed[0].Project != link+"/shop" {
		t.Errorf("the records of two checkouts and two processes: %+v", listed)
	}

	// A commit can't lead the server elsewhere, or to another profile, or learn where it is.
	dir := sync(3)
	p.Edit(dir+"/dbt_project.yml", "profile: tiny", "profile: other")
	show().mustFail("denied", "began with")
	dir = sync(4)
	p.Must(os.RemoveAll(dir))
	p.Must(os.Symlink(p.Dir, dir))
	show().mustFail("denied", "replaced with a link")
	p.Must(os.Remove(link))
	if r := show().mustFail("unavailable"); strings.Contains(r.raw, p.Root) {
		t.Errorf("the agent is told a path: %s", r.raw)
	}
}
