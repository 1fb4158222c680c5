package images

import (
	"archive/tar"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const certificate = "-----BEGIN CERTIFICATE-----\nY2VydA==\n-----END CERTIFICATE-----\n"

// unpack returns the recipe's build context, by file name.
func unpack(t *testing.T, r Recipe) map[string]string {
	t.Helper()
	stream, err := r.Context()
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	files := map[string]string{}
	for tr := tar.NewReader(stream); ; {
		h, err := tr.Next()
		if errors.Is(err, io.EOF) {
			return files
		} else if err != nil {
			t.Fatal(err)
		}
		data, err := io.ReadAll(tr)
		if err != nil {
			t.Fatal(err)
		}
		files[h.Name] = string(data)
	}
}

// save writes a file into a new folder and returns its path.
func save(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestContextSaysWhatToResolve(t *testing.T) {
	const bundled = "dbt-duckdb>=1.8\ndbt-postgres>=1.8\n"
	anyDBT := "dbt-core>=1.10,<=" + lockedDBT()
	for name, tc := range map[string]struct {
		recipe             Recipe
		required, optional string
	}{
		"nothing by default": {},
		"another adapter":    {Recipe{Adapters: []string{"snowflake"}}, "dbt-snowflake\n" + anyDBT + "\nsqlglot\n", bundled},
		"a minor version":    {Recipe{DBTVersion: "1.10"}, bundled + "dbt-core==1.10.*\nsqlglot\n", ""},
		"a release":          {Recipe{DBTVersion: "1.11.7"}, bundled + "dbt-core==1.11.7\nsqlglot\n", ""},
		"a pinned dbt": {
			Recipe{Adapters: []string{"duckdb"}, Pins: []string{"dbt-core==1.11.7", "pandas==2.2.0"}},
			"dbt-duckdb>=1.8\ndbt-core>=1.10,<2\nsqlglot\n", "dbt-postgres>=1.8\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			files := unpack(t, tc.recipe)
			if got := files["packages/required.in"]; got != tc.required {
				t.Errorf("required = %q, want %q", got, tc.required)
			}
			if got := files["packages/optional.in"]; got != tc.optional {
				t.Errorf("optional = %q, want %q", got, tc.optional)
			}
		})
	}
}

func TestAFurtherPackageChangesNoInputOfDBTsLayer(t *testing.T) {
	for name, r := range map[string]Recipe{
		"the default":     {},
		"another adapter": {Adapters: []string{"snowflake"}},
		"another dbt":     {DBTVersion: "1.10"},
		"pins":            {Pins: []string{"dbt-core==1.11.7"}, Constraints: []string{"jinja2==3.1.4"}},
	} {
		t.Run(name, func(t *testing.T) {
			before := unpack(t, r)
			if r.Pins == nil {
				r.Packages = []string{"pandas==2.2.0"}
			} else {
				r.Pins, r.Constraints = append(r.Pins, "pandas==2.2.0"), append(r.Constraints, "numpy==1.26.4")
			}
			after := unpack(t, r)
			if got := after["additions/more/required.in"]; !strings.Contains(got, "\npandas==2.2.0\n") {
				t.Errorf("the whole image requires %q", got)
			}
			for _, files := range []map[string]string{before, after} {
				maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasPrefix(name, "additions/") })
			}
			if diff := cmp.Diff(before, after); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestOnlyCertificatesLeaveTheCABundle(t *testing.T) {
	for name, content := range map[string]string{
		"with a key":       "-----BEGIN PRIVATE KEY-----\na2V5\n-----END PRIVATE KEY-----\n" + certificate,
		"with a comment":   "# Company root\n" + certificate,
		"saved on Windows": "\ufeff" + strings.ReplaceAll(certificate, "\n", "\r\n"),
	} {
		t.Run(name, func(t *testing.T) {
			if got := unpack(t, Recipe{CABundle: save(t, "ca.pem", content)})["packages/ca.pem"]; got != certificate {
				t.Errorf("got %q, want %q", got, certificate)
			}
		})
	}
}

func TestTheHostsSettingsReachTheBuild(t *testing.T) {
	t.Setenv("PIP_CERT", save(t, "ca.pem", certificate))
	t.Setenv("PIP_INDEX_URL", "https://index.invalid/simple")
	t.Setenv("DBT_ENV_SECRET_PASSWORD", "not for the build")

	if got := unpack(t, Recipe{})["packages/ca.pem"]; got != certificate {
		t.Errorf("CA bundle = %q, want the host's", got)
	}
	args := Recipe{}.BuildArgs()
	if got := args["PIP_INDEX_URL"]; got == nil || *got != "https://index.invalid/simple" {
		t.Error("the build lacks the host's index")
	}
	if args["DBT_ENV_SECRET_PASSWORD"] != nil {
		t.Error("the build got an unrelated variable")
	}
}

func TestOnlyPackagesLeaveTheWheelFolder(t *testing.T) {
	dir := filepath.Dir(save(t, ".env", "PASSWORD=x"))
	// Package caches keep links to their files.
	if err := os.Symlink(save(t, "stored", "wheel"), filepath.Join(dir, "a-1-py3-none-any.whl")); err != nil {
		t.Fatal(err)
	}
	files := unpack(t, Recipe{WheelDir: dir})
	if got := files["packages/wheels/a-1-py3-none-any.whl"]; got != "wheel" {
		t.Errorf("wheel = %q", got)
	}
	if _, sent := files["packages/wheels/.env"]; sent {
		t.Error(".env was sent to the engine")
	}
}

func TestAnUnusableFileIsNamed(t *testing.T) {
	der := save(t, "ca.der", "0\x82")
	dir := filepath.Dir(der)
	for want, r := range map[string]Recipe{
		der + " holds no certificate": {CABundle: der},
		dir + "/absent.pem: no such":  {CABundle: dir + "/absent.pem"},
		dir + " holds no packages":    {WheelDir: dir},
		dir + "/absent: no such":      {WheelDir: dir + "/absent"},
	} {
		if _, err := r.Context(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", r, err, want)
		}
	}
}
