package snapshot

import (
	"strings"
	"testing"
)

func TestCaptureKeepsWhatDbtReadsAndNothingElse(t *testing.T) {
	const key = `{"private_key": "-----BEGIN PRIVATE KEY-----` + marker + `"}`
	tests := []struct {
		name     string
		kept     layout
		left     layout
		project  string
		rules    Rules
		withData bool
		also     []string // kept under names that aren't in the layout
		warning  string
	}{
		{
			name: "default paths",
			kept: layout{
				"selectors.yml": "", "vars.yml": "", "catalogs.yml": "", ".dbtignore": "", "packages.yml": "",
				"models/a.sql": "", "models/B.SQL": "", "models/c.py": "", "models/d.yaml": "", "models/e.md": "", "models/f.sql.j2": "",
				"models/logs/a.sql": "", "models/target/a.sql": "", "models/é, x.sql": "",
				"macros/m.sql": "", "seeds/s.csv": "", "seeds/s.yml": "", "snapshots/s.sql": "", "analyses/a.sql": "",
				"tests/generic/g.sql": "", "tests/fixtures/f.csv": "", "functions/f.js": "", "osi/m.json": `{"semantic_model": []}`,
			},
			left: layout{
				"README.md": marker, "other.yml": marker, "models/x.csv": marker, "models/x.json": marker, "models/.#a.sql": "-> me@1",
				"macros/x.py": marker, "tests/x.csv": marker, "data/x.csv": marker, "models/__pycache__/c.py": marker,
			},
		},
		{
			name:    "configured paths, as Windows saves them",
			project: "\ufeffname: a\r\nname: b\r\nmodel-paths: ['./sql/', \"{{ env_var('DIR', 'more') }}\"] # ours\r\ndata-paths: [csv]\r\ndocs-paths: [docs]\r\nasset-paths: [assets]\r\n",
			kept:    layout{"sql/a.sql": "", "more/b.sql": "", "csv/s.csv": "", "docs/d.md": "", "assets/logo.png": ""},
			left:    layout{"models/a.sql": marker, "sql/a.md": marker, "assets/notes.txt": marker},
		},
		{
			name:    "every path is the whole project",
			project: minimal + "model-paths: [.]\nasset-paths: [.]\nosi-paths: [.]\ntarget-path: out\n",
			rules:   Rules{Exclude: []string{"state", "ops.yml"}},
			kept:    layout{"a.sql": "", "sub/dbt_project.yml": ""},
			left: layout{
				".env": marker, ".ENV.yml": marker, "profiles.yml": marker, "a/Profiles.YML": marker, "b/proﬁleſ.yml": marker, ".user.yml": marker,
				".git/a.yml": marker, ".github/ci.yml": marker, "Target/a.sql": marker, "logs/a.yml": marker, "out/a.sql": marker, "sub/target/a.sql": marker,
				"py/pyvenv.cfg": "", "py/a.py": marker, "conda/site-packages/a.py": marker, "NODE_MODULES/a.md": marker,
				"account.json": key, "token.json": marker, "state/a.yml": marker, "ops.yml": marker,
			},
			warning: `"profiles.yml" is left out`,
		},
		{
			name:    "paths into withheld folders",
			project: minimal + "model-paths: [.git, .hidden/a, logs, py/lib, state, via]\n",
			rules:   Rules{Exclude: []string{"state"}},
			left: layout{
				".git/a.yml": marker, ".hidden/a/a.yml": marker, "logs/a.yml": marker, "py/pyvenv.cfg": "", "py/lib/a.py": marker,
				"state/a.yml": marker, "via": "-> .git",
			},
			warning: `"via" is left out`,
		},
		{
			name:    "paths out of the project",
			project: minimal + "model-paths: ['..', ../outside, a/../../outside, /, out]\n",
			left:    layout{"../outside/a.sql": marker, "out": "-> ../outside"},
			warning: "absolute or outside",
		},
		{
			name:  "innocent links",
			rules: Rules{Exclude: []string{"ops.yml"}},
			left: layout{
				".env": marker, "profiles.yml": marker, "token.txt": marker, "target/a.sql": marker, "conf/real.yml": marker, "ops.yml": "-> conf/real.yml", "../a.sql": marker,
				"models/a.sql": "-> ../.env", "models/b.yml": "-> ../profiles.yml", "models/c.sql": "-> ../token.txt", "models/d.sql": "-> ../target/a.sql",
				"models/e.yml": "-> ../conf/real.yml", "models/f.sql": "-> ../../a.sql", "models/g.sql": "-> g.sql", "vars.yml": "-> profiles.yml",
			},
			warning: "\"models/f.sql\" is left out: it leads nowhere or outside the project; the operator can add its folder to `allow_dirs`",
		},
		{
			name:  "links that dbt follows",
			rules: Rules{AllowDirs: []string{"../shared"}},
			kept:  layout{"models/a.sql": "-> ../lib/a.sql"},
			left:  layout{"lib/a.sql": "", "models/dir": "-> ../lib", "macros": "-> ../shared", "../shared/m.sql": ""},
			also:  []string{"macros/m.sql"},
		},
		{
			name:    "an allowed folder that the agent can replace",
			rules:   Rules{AllowDirs: []string{"macros"}},
			left:    layout{"macros": "-> ../outside", "../outside/m.sql": marker},
			warning: `"macros" is left out`,
		},
		{
			name:    "special files",
			left:    layout{"models/a.sql": fifo, "models/b.sql": "-> a.sql", "macros": fifo, "packages.yml": fifo},
			warning: `"models/a.sql" is left out: it is not a regular file`,
		},
		{
			name:     "data",
			withData: true,
			kept:     layout{"a.csv": "", "raw/b.PARQUET": "", "raw/c.csv.gz": "", "raw/logs/d.csv": ""},
			left:     layout{"raw/x.json": marker, "target/x.csv": marker, ".venv/x.csv": marker, "raw/up": "-> ..", "latest": "-> raw/logs"},
			also:     []string{"latest/d.csv"},
		},
		{
			name:  "the operator's data folders",
			rules: Rules{DataDirs: []string{".raw", "swapped"}},
			kept:  layout{".raw/a.json": "{}", ".raw/sub/b.xlsx": ""},
			left: layout{
				".raw/.env": marker, ".raw/prod.env": marker, ".raw/a.PEM": marker, ".raw/id_rsa": marker, ".raw/account.json": key,
				"private/token.txt": marker, ".raw/c.txt": "-> ../private/token.txt", ".raw/dir": "-> ../private", "swapped": "-> private",
			},
			warning: `".raw/account.json" is left out`,
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			files, want := layout{}, tt.also
			if tt.project != "" {
				files[projectFile] = tt.project
			}
			for p, content := range tt.kept {
				files[p], want = content, append(want, p)
			}
			for p, content := range tt.left {
				files[p] = content
			}
			src := newSource(t, files, tt.rules)
			snap := take(t, src, tt.withData)
			wantPaths(t, snap, want...)

			warnings := strings.Join(snap.Warnings, "\n")
			if !strings.Contains(warnings, tt.warning) || (tt.warning == "") != (warnings == "") {
				t.Errorf("warnings = %s\nwant %q", warnings, tt.warning)
			}
			if strings.Contains(warnings, "projéct") {
				t.Errorf("a warning names a host path: %s", warnings)
			}
		})
	}
}
