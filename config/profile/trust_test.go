package profile_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dbtbox/dbtbox/config/profile"
)

func (w *world) wantUntrusted(what string) {
	w.Helper()
	err := w.targetError()
	if !errors.Is(err, profile.ErrUntrusted) || !strings.Contains(err.Error(), "dbtbox trust") {
		w.Errorf("%s: error %v, want ErrUntrusted", what, err)
	}
	w.equal([]string(nil), w.hostReads)
}

// plantTraps leaves what an agent could put where a database is expected.
func (w *world) plantTraps() (paths []string) {
	w.write("project/.env", "PASSWORD="+secret)
	w.write("project/.git/objects/db", duckHeader)
	w.write("other/theirs.duckdb", duckHeader)
	w.link("project/host.duckdb", w.path("home/host.duckdb"))
	w.link("project/dangling.duckdb", "../home/new.duckdb")
	w.link("project/theirs.duckdb", "../other/theirs.duckdb")
	w.link("project/env.duckdb", ".env")
	w.link("project/git.duckdb", ".git/objects/db")
	w.link("project/loop.duckdb", "loop.duckdb")
	w.link("project/out", "../home")
	w.link("project/logged.duckdb.wal", "../home/key.json")
	w.must(syscall.Mkfifo(w.path("project/fifo.duckdb"), 0o600))
	return strings.Fields(`host.duckdb dangling.duckdb theirs.duckdb env.duckdb git.duckdb loop.duckdb logged.duckdb
		fifo.duckdb out/host.duckdb out/new.duckdb out/../new.duckdb absent/../host.duckdb .env .GIT/new .`)
}

func TestUnpinnedProfileReachesNothingOutside(t *testing.T) {
	w := newWorld(t)
	cases := []string{
		postgres + `user: u, password: "{{ env_var('PASSWORD') }}"`,
		"type: bigquery, method: service-account, keyfile: ~/key.json, project: p, dataset: d",
		`type: "{{ env_var('PASSWORD') }}"`,
		`type: duckdb, schema: "{{ env_var('PASSWORD') }}"`,
		"type: duckdb, path: 'md:shop'",
		"type: duckdb, secrets: [{type: s3}]",
		"type: duckdb, attach: [{path: host=h, type: postgres}]",
		"type: duckdb, attach: [{path: a.db, type: sqlite}]",
	}
	outside := []string{"../new.duckdb", "../project2/a.duckdb", "~/host.duckdb", w.path("other/theirs.duckdb")}
	for _, path := range append(w.plantTraps(), outside...) {
		cases = append(cases, "type: duckdb, path: "+path, "type: duckdb, attach: [{path: "+path+"}]")
	}
	for _, fields := range cases {
		w.single("project", fields)
		w.wantUntrusted(fields)
	}
}

func TestUnpinnedProfileSeesOnlyJobVariables(t *testing.T) {
	w := newWorld(t)
	w.jobs["NAME"] = "shop"
	w.single("project", `type: duckdb, path: "{{ env_var('NAME') }}_{{ env_var('PASSWORD', 'dev') }}.duckdb"`)
	w.equal(w.path("project/shop_dev.duckdb"), w.target("").DuckDB.Path)

	w.write("project/profiles.yml", `shop: {target: "{{ env_var('PASSWORD') }}", outputs: {dev: {type: duckdb}}}`)
	w.wantUntrusted("the default target")
	w.equal("dev", w.target("dev").Name)
}

func TestTrustedProfileFollowsNoPlantedLink(t *testing.T) {
	w := newWorld(t)
	for _, path := range w.plantTraps() {
		w.single("home/.dbt", "type: duckdb, path: "+path)
		if err := w.targetError(); err == nil || errors.Is(err, profile.ErrUntrusted) {
			t.Errorf("%s: error %v, want a refusal", path, err)
		}
	}
	w.single("home/.dbt", postgres+"user: u, sslkey: out/key.json")
	w.wantError(w.targetError(), "leads out")

	w.single("home/.dbt", "type: bigquery, method: service-account, keyfile: out/key.json, project: p, dataset: d")
	_, err := w.target("").Remote.Login("/keys")
	w.wantError(err, "leads out")
}

func TestEveryRouteToAnEditableProfileIsUntrusted(t *testing.T) {
	for name, arrange := range map[string]func(*world){
		"--profiles-dir inside":  func(w *world) { w.lookup.ProfilesDir = w.path("project/ci") },
		"another served project": func(w *world) { w.lookup.ProfilesDir = w.path("other") },
		"a linked folder":        func(w *world) { w.link("home/.dbt", "../project/ci") },
		"a linked file": func(w *world) {
			w.link("home/profiles.yml", "../project/ci/profiles.yml")
			w.env["DBT_PROFILES_DIR"] = "~"
		},
		"a file linked out":     func(w *world) { w.link("project/profiles.yml", "../host/profiles.yml") },
		"a link out to nothing": func(w *world) { w.link("project/profiles.yml", "../absent") },
		"a folder linked out": func(w *world) {
			w.link("project/out", "../host")
			w.lookup.ProfilesDir = w.path("project/out")
		},
	} {
		w := newWorld(t)
		for _, dir := range []string{"project/ci", "other", "host"} {
			w.single(dir, postgres+"user: u")
		}
		arrange(w)
		w.wantUntrusted(name)
	}
}

func TestPinHoldsUntilAnEdit(t *testing.T) {
	w := newWorld(t)
	const text = "shop: &p {outputs: {default: {" + postgres + `user: u, pass: "{{ env_var('PASSWORD') }}"}}}` + "\nstore: *p\n"
	pins := w.lookup.Pins
	w.write("project/profiles.yml", text)
	reviewed := w.load()
	w.must(pins.Pin(reviewed))
	w.equal(secret, w.target("").Postgres.Password)
	w.hostReads = nil

	files, err := filepath.Glob(w.path("state/trust/*"))
	w.must(err)
	w.equal(1, len(files))
	info, err := os.Stat(files[0])
	w.must(err)
	w.equal(os.FileMode(0o600), info.Mode())

	w.lookup.Name = "store"
	w.wantUntrusted("a profile of the same file that was not reviewed")
	w.lookup.Name = "shop"

	w.write("project/profiles.yml", text+"# edited")
	w.must(pins.Pin(reviewed))
	w.wantUntrusted("edited during the review")

	w.write("project/profiles.yml", text)
	w.equal(true, w.load().Pinned)
	w.must(pins.Unpin(reviewed))
	w.must(pins.Unpin(reviewed))
	w.wantUntrusted("unpinned")
}

func TestPinsWithinAnAgentsReachDoNotCount(t *testing.T) {
	w := newWorld(t)
	w.single("project", postgres+"user: u")
	w.must(w.lookup.Pins.Pin(w.load()))
	w.must(os.Rename(w.path("state"), w.path("project/state")))
	w.lookup.Pins = profile.OpenPins(w.path("project/state"))
	w.wantUntrusted("a pin inside the project")
	w.wantError(w.lookup.Pins.Pin(w.load()), "--state-dir")
}

func TestReviewListsEveryTargetAndReadsNothing(t *testing.T) {
	w := newWorld(t)
	w.write("project/profiles.yml", `
shop:
  target: "{{ env_var('STAGE') }}"
  outputs:
    a: {type: postgres, host: "db\e[2K", password: `+secret+`, sslkey: ~/k, user: "{{ env_var('USER') }}"}
    b:
      type: duckdb
      path: md:shop?motherduck_token=`+secret+`
      attach: [{path: "{{ env_var('RAW', '/raw.db') }}"}, {path: password=/../../x.db}]
    c: {type: duckdb, attach: "{{ '[{\"path\": \"/y.db\"}]' | as_native }}"}
`)
	w.equal(profile.Review{
		Hosts: []string{
			`a: host = "db\x1b[2K"`, `a: type = "postgres"`,
			`b: path = "md:shop?…"`, `b: path = "password=/../../x.db"`, `b: type = "duckdb"`,
			`c: attach = "{{ '[{\"path\": \"/y.db\"}]' | as_native }}"`, `c: type = "duckdb"`,
		},
		Paths:     []string{`a: sslkey = "~/k"`, `b: path = "{{ env_var('RAW', '/raw.db') }}"`},
		Variables: []string{"RAW", "STAGE", "USER"},
	}, w.load().Review())
	w.equal([]string(nil), w.hostReads)
	w.wantNoSecret(w.load(), *w.load())
}
