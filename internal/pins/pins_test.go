package pins

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const requirementsFile = `# made by hand \
--index-url https://me:hunter2@index.invalid/simple
-r ../other.txt
-e git+https://hunter2@git.invalid/a.git#egg=a
DBT_Core == 1.11.7 \
    --hash=sha256:00 \
    --hash sha256:11
    # via dbt-duckdb
dlt[Filesystem, s3]>=1.4,<2  # loads
colorama==0.4.6;(sys_platform=="win32" or os_name == 'nt') and python_version not in '2.6 2.7'
pandas (==2.2.3) --config-settings a=b
macros @ https://hunter2@files.invalid/macros.zip
https://hunter2@files.invalid/b-1-py3-none-any.whl
./local
c-1.0.tar.gz
	polars\`

const lockFile = `version = 1
[manifest]
members = ["shop", "tools"]

[[package]]
name = "shop"
version = "0.1.0"
source = { virtual = "." }
dependencies = [
    { name = "dlt", extra = ["s3"] },
    { name = "forked" },
    { name = "numpy", version = "2.2.6", source = { registry = "https://pypi.org/simple" }, marker = "python_full_version < '3.11'" },
    { name = "numpy", version = "2.3.0", source = { registry = "https://pypi.org/simple" }, marker = "python_full_version >= '3.11'" },
    { name = "private" },
    { name = "tools" },
]
[package.optional-dependencies]
plots = [{ name = "unused" }]
[package.dev-dependencies]
dev = [{ name = "unused" }]
transform = [{ name = "dbt-duckdb" }]

[[package]]
name = "tools"
source = { editable = "tools" }
dependencies = [{ name = "mirrored" }]

[[package]]
name = "dbt-core"
version = "1.11.7"
source = { registry = "https://pypi.org/simple" }

[[package]]
name = "dbt-duckdb"
version = "1.10.0"
source = { registry = "https://pypi.org/simple" }
dependencies = [{ name = "dbt-core" }]

[[package]]
name = "dlt"
version = "1.4.1"
source = { registry = "https://pypi.org/simple" }
sdist = { url = "https://files.invalid/dlt.tar.gz", hash = "sha256:00", size = 1 }
[package.optional-dependencies]
s3 = [{ name = "s3fs" }]
gcs = [{ name = "unused" }]

[[package]]
name = "forked"
version = "1.0"
source = { git = "https://hunter2@git.invalid/forked#00" }

[[package]]
name = "mirrored"
version = "3"
source = { registry = "https://mirror.invalid/simple" }

[[package]]
name = "numpy"
version = "2.2.6"
source = { registry = "https://pypi.org/simple" }
resolution-markers = ["python_full_version < '3.11'"]

[[package]]
name = "numpy"
version = "2.3.0"
source = { registry = "https://pypi.org/simple" }
resolution-markers = ["python_full_version >= '3.12'", "python_full_version == '3.11.*'"]

[[package]]
name = "private"
version = "1.0"
source = { registry = "https://private.invalid/simple" }

[[package]]
name = "s3fs"
version = "2024.10.0"
source = { registry = "https://pypi.org/simple" }
dependencies = [{ name = "dlt", extra = ["s3"] }]

[[package]]
name = "unused"
version = "1.0"
source = { registry = "https://pypi.org/simple" }
`

func read(content string) (File, error) {
	return Read(strings.NewReader(content), []string{"https://me:hunter2@Mirror.invalid/simple/"})
}

func describe(f File) string {
	var b strings.Builder
	for _, r := range f.Required {
		fmt.Fprintln(&b, "install", r)
	}
	for _, r := range f.Constraints {
		fmt.Fprintln(&b, "hold", r)
	}
	for _, what := range f.LeftOut {
		fmt.Fprintln(&b, "not", what)
	}
	return b.String()
}

func TestOnlyPinsAreTakenAndTheRestIsNamed(t *testing.T) {
	for content, want := range map[string]string{
		requirementsFile: `install dbt-core==1.11.7
install dlt[filesystem,s3]>=1.4,<2
install colorama==0.4.6 ; (sys_platform=="win32" or os_name == 'nt') and python_version not in '2.6 2.7'
install pandas==2.2.3
install polars
not line 2: the option --index-url, which is not followed
not line 3: the option -r, which is not followed
not line 4: the option -e, which is not followed
not line 11: the options of pandas
not line 12: macros, which comes from a URL
not line 13: a URL or a path
not line 14: a URL or a path
not line 15: a URL or a path
not the hashes, which are not checked
`,
		lockFile: `install dlt[s3]==1.4.1
install numpy==2.2.6 ; python_full_version < '3.11'
install numpy==2.3.0 ; python_full_version >= '3.11'
install mirrored==3
install dbt-duckdb==1.10.0
hold dbt-core==1.11.7
hold dbt-duckdb==1.10.0
hold dlt==1.4.1
hold mirrored==3
hold numpy==2.2.6 ; python_full_version < '3.11'
hold numpy==2.3.0 ; python_full_version >= '3.12' or python_full_version == '3.11.*'
hold s3fs==2024.10.0
not the dependency group "dev"
not the extra "plots"
not forked, which comes from a URL or a path
not private, whose index is not in PIP_INDEX_URL or PIP_EXTRA_INDEX_URL
`,
	} {
		windows := strings.ReplaceAll(content, "\n", "\r\n")
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		if err != nil {
			t.Fatal(err)
		}
		for form, content := range map[string]string{"plain": content, "CRLF and a BOM": "\ufeff" + windows, "UTF-16": wide} {
			f, err := read(content)
			if diff := cmp.Diff(want, describe(f)); diff != "" || err != nil {
				t.Errorf("%s: %v\n%s", form, err, diff)
			}
		}
	}
}

func TestAFileThatCannotBeTakenSaysWhy(t *testing.T) {
	edit := func(old, replacement string) string { return strings.Replace(lockFile, old, replacement, 1) }
	for _, tc := range [][2]string{
		{"", "names no package"},
		{"-r base.txt", "line 1: the option -r"},
		{"[project]\nname = 'shop'", "line 1 is not a requirement"},
		{"a==1\nb==${VERSION}", "line 2 is not a requirement"},
		{"a ; os_name == '${TOKEN}'", "line 1 is not a requirement"},
		{"a ; os_name == 'b -r c'", "line 1 is not a requirement"},
		{"a ; (os_name == 'b'", "line 1 is not a requirement"},
		{strings.Repeat("a\n", maxPackages+1), "more than 2000"},
		{strings.Repeat("a", maxLine+1), "over 2000 characters"},
		{strings.Repeat("#", maxBytes+1), "over 32 MiB"},
		{"[[package]]\nname = 'of-poetry'", "export a requirements file"},
		{edit("version = 1\n", "version = 2\n"), "not a uv.lock of version 1"},
		{edit("[manifest]", "<<<<<<< HEAD"), "line 2 is not what uv writes"},
		{edit(`"1.4.1"`, `"1.4.1\n--index-url https://index.invalid"`), `the entry for "dlt"`},
		{edit(`"1.4.1"`, `"1.4.1 ; os_name == 'nt'"`), `the entry for "dlt"`},
		{edit(`extra = ["s3"]`, `extra = ["a] @ https://files.invalid/#"]`), `the entry for "dlt"`},
		{edit(`'3.11'" }`, `'3.11'\n-e ." }`), `the entry for "numpy"`},
	} {
		if _, err := read(tc[0]); err == nil || !strings.Contains(err.Error(), tc[1]) {
			t.Errorf("%.60q: got %v, want %q", tc[0], err, tc[1])
		}
	}
}

func TestOnlyADBTThatTheWorkerRunsOnIsTaken(t *testing.T) {
	for supported, files := range map[bool][]string{
		true: {
			"pandas", "dbt-core", "dbt-core==1.10", "dbt-core==1.11.7", "dbt-core==1.13.0b1", "dbt-core~=1.9", "dbt-core==1.10.*",
			"dbt-core>=1.7,<1.11", "dbt-core>1.10.2,<=1.10.9",
			"dbt-core==1.8.9 ; python_version < '3.9'\ndbt-core==1.11.7 ; python_version >= '3.9'",
		},
		false: {"dbt-core==1.9.4", "dbt-core~=1.9.0", "dbt-core<1.10", "dbt-core==1.1.*", "dbt-core>=2", "dbt-core==2.0.0a4", "dbt==2.0.0"},
	} {
		for _, content := range files {
			f, err := read(content)
			if err == nil {
				err = f.Fit("")
			}
			if supported && err != nil || !supported && (!errors.Is(err, ErrUnsupportedDBT) || !strings.Contains(err.Error(), content)) {
				t.Errorf("%s: %v", content, err)
			}
		}
	}
}

func TestAnotherDBTBringsItsOwnDependencies(t *testing.T) {
	const (
		content = "dbt-core==1.11.7\njinja2==3.1.4\nduckdb==1.3.0\nsqlglot==23.10.0\npandas==2.0.0"
		others  = "install duckdb==1.3.0\ninstall pandas==2.0.0\nnot sqlglot, since dbtbox needs its own sqlglot\n"
		all     = "install dbt-core==1.11.7\ninstall jinja2==3.1.4\n" + others
	)
	for version, want := range map[string]string{
		"": all, "1.11": all, "1.11.7": all,
		"1.12":   others + "not dbt-core, jinja2, since dbt 1.12 brings its own\n",
		"1.11.8": others + "not dbt-core, jinja2, since dbt 1.11.8 brings its own\n",
	} {
		f, err := read(content)
		if err = errors.Join(err, f.Fit(version)); err != nil || describe(f) != want {
			t.Errorf("%q: %v\n%s", version, err, describe(f))
		}
	}
}

func TestAllOfTheDefaultImageCountsAsDBTs(t *testing.T) {
	content, err := os.ReadFile("../../images/requirements.txt")
	if err != nil {
		t.Fatal(err)
	}
	f, err := read(string(content))
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range f.Required {
		if !r.OfDBT() {
			t.Errorf("add %s to dbtNeeds", r.Name)
		}
	}
}

func FuzzNothingButPinsComesOut(f *testing.F) {
	f.Add(requirementsFile)
	f.Add(lockFile)
	f.Fuzz(func(t *testing.T, content string) {
		file, err := read(content)
		if err != nil || file.Fit("") != nil {
			return
		}
		for _, r := range append(file.Required, file.Constraints...) {
			line := r.String()
			if again, ok := Parse(line); !ok || again != r || strings.ContainsAny(line, "\r\n/\\@:$#") || strings.Contains(" "+line, " -") {
				t.Errorf("took %q", line)
			}
		}
	})
}
