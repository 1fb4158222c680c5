package e2e

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/image"
)

// nameFor returns an image's name that is new, and that is removed when the test ends.
func (p *project) nameFor(what string) string {
	name := "registry.invalid/" + what + ":" + strings.ToLower(rand.Text())
	p.t.Cleanup(func() { _, _ = p.Engine.ImageRemove(context.Background(), name, image.RemoveOptions{}) }) // it may never have been made
	return name
}

// buildImage builds an image from a Dockerfile's text, with the files of a folder.
func (p *project) buildImage(name, dockerfile, folder string) {
	p.t.Helper()
	cmd := p.Program("docker", "--host", p.Engine.DaemonHost(), "build", "--quiet", "--network", "none", "--tag", name, "--file", "-", folder)
	cmd.Stdin = strings.NewReader(dockerfile)
	p.MustRun(cmd)
}

func TestAReadyMadeImageIsUsedOnlyIfThisReleaseBuiltIt(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	name, other := p.nameFor("job"), p.nameFor("older")
	p.Env = []string{"DBTBOX_IMAGE_NAME=" + name}
	p.job("ls").mustFail("unavailable", "image.name", "pull")

	p.Env = nil
	built := p.CLI("image", "build", "--tag", name)
	if built.Stdout != name+"\n" || !strings.Contains(built.Stderr, "name: \""+name) {
		t.Fatalf("%+v", built)
	}
	p.Env = []string{"DBTBOX_IMAGE_NAME=" + name, "DBTBOX_IMAGE_PACKAGES=never-installed"}
	p.job("ls").mustSucceed()
	if used := p.Records("list")[0].Image; used != name {
		t.Errorf("the job ran in %s", used)
	}

	files := t.TempDir()
	p.Write(files+"/stamp", "another")
	p.buildImage(other, "FROM "+name+"\nCOPY stamp /opt/dbtbox/site-packages/dbtbox_worker/", files)
	p.Env = []string{"DBTBOX_IMAGE_NAME=" + other}
	p.job("ls").mustFail("unavailable", "another release")
}
