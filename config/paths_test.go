package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestNothingInAProjectWidensASetting(t *testing.T) {
	const leaves, inside, holds = "leads out of it", "is inside the project", "which holds"
	for _, tc := range []struct{ settings, refusal string }{
		{"project_dir: [../shop, ../shop/out]", leaves},
		{"project_dir: [../shop/out]", leaves},
		{"project_dir: [../bare/out, ../bare]", leaves},
		{"project_dir: [../shop, ../shop/conf]", ""},
		{"env_file: ../shop/out/.env", leaves},
		{"env_file: ../theirs/out/.env", leaves},
		{"env_file: ../shop/fifo", "not a regular file"},
		{"env_file: ../shop/conf/bad.env", "shop/conf/bad.env has a line"},
		{"env_file: ../shop/conf/far.env", "use --profiles-dir"},
		{"env_file: ../shop/conf/far.env\nprofiles_dir: ../private", ""},
		{"env_file: ../shop/in/near.env", ""},
		{"base_manifest: ../theirs/out/manifest.json", inside},
		{"base_manifest: ../theirs/target/manifest.json", ""},
		{"http: {tls_cert: ../private/cert, tls_key: ../shop/out/key}", inside},
		{"image: {wheel_dir: ../shop/out}", inside},
		{"project_dir: ../work/shop\ndata_dirs: [../work]", holds},
		{"data_dirs: [../.local]", holds},
		{"data_dirs: [.]", holds},
		{"data_dirs: [../.dbt]", holds},
		{"data_dirs: [../private]\nprofiles_dir: ../private", holds},
		{"data_dirs: [../private]\nenv_file: ../private/.env", holds},
		{"data_dirs: [../private, ../shop]", ""},
		{"output_dirs: [../shop]", holds},
		{"output_dirs: [.]", holds},
		{"output_dirs: [../.dbt]", holds},
		{"output_dirs: [../shop/conf]\nenv_file: ../shop/conf/near.env", holds},
		{"output_dirs: [../private]\nbase_manifest: ../private/manifest.json", holds},
		{"output_dirs: [../private/new]\nstate_dir: ../private", "is inside"},
		{"output_dirs: [../private/new]\nimage: {wheel_dir: ../private}", "is inside"},
		{"output_dirs: [../private/new]\ndata_dirs: [../private]", "create it"},
		{"output_dirs: [../private/new, ../shop/exports]", ""},
	} {
		t.Run(tc.settings, func(t *testing.T) {
			h := newHost(t)
			for name, content := range map[string]string{
				"theirs/dbt_project.yml": "", "bare/README.md": "", "private/.env": "", "private/profiles.yml": "", ".dbt/profiles.yml": "",
				"shop/conf/far.env": "DBT_PROFILES_DIR=../private", "shop/conf/near.env": "DBT_PROFILES_DIR=.", "shop/conf/bad.env": "?",
			} {
				h.write(name, content)
			}
			err := errors.Join(syscall.Mkfifo("fifo", 0o600), os.Symlink(h.project+"/conf", "in"))
			for _, project := range []string{"shop", "theirs", "bare"} {
				err = errors.Join(err, os.Symlink("../private", filepath.Join(h.home, project, "out")))
			}
			if err != nil {
				t.Fatal(err)
			}
			_, err = h.try("--config", h.write("etc/dbtbox.yaml", tc.settings))
			if (err == nil) != (tc.refusal == "") || !strings.Contains(fmt.Sprint(err), tc.refusal) {
				t.Errorf("got %v, want %q", err, tc.refusal)
			}
		})
	}
}

func TestTheOperatorsEnvFileMayBeAPipe(t *testing.T) {
	h := newHost(t)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	_, err = w.WriteString("SHOP_PIPED=yes\n")
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	if got, _ := h.load("--env-file", fmt.Sprint("/dev/fd/", r.Fd())).HostEnv("SHOP_PIPED"); got != "yes" {
		t.Errorf("got %q", got)
	}
}
