package pins

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

const pypi = "https://pypi.org/simple"

// A lock is a uv.lock, in version 1 of its format.
type lock struct {
	Version  int
	Manifest struct{ Members []string }
	Package  []*lockedPackage

	byName map[string][]*lockedPackage
}

type lockedPackage struct {
	Name, Version string
	Source        struct{ Registry, Editable, Virtual string }
	// Forks say where this version is used, if the lock has several.
	Forks        []string `toml:"resolution-markers"`
	Dependencies []dependency
	Extras       map[string][]dependency `toml:"optional-dependencies"`
	Groups       map[string][]dependency `toml:"dev-dependencies"`
}

type dependency struct {
	Name, Version, Marker string // Version is given only if the lock has several
	Extra                 []string
}

// readLock takes what the project's own dependencies lead to. The build's resolver evaluates the
// markers, since only it knows the image's Python.
func (f *File) readLock(content string, indexes []string) error {
	l := lock{byName: map[string][]*lockedPackage{}}
	if err := toml.Unmarshal([]byte(content), &l); err != nil {
		if at, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := at.Position()
			return fmt.Errorf("line %d is not what uv writes: run `uv lock`", line)
		}
		return errors.New("it is not what uv writes: run `uv lock`")
	}
	if l.Version != 1 {
		return errors.New("it is not a uv.lock of version 1: export a requirements file from it, and name that")
	}
	if len(l.Package) > maxPackages {
		return fmt.Errorf("it has more than %d entries", maxPackages)
	}
	for _, p := range l.Package {
		if _, err := (dependency{Name: p.Name, Version: p.Version}).requirement(); err != nil {
			return err
		}
		l.byName[p.Name] = append(l.byName[p.Name], p)
	}

	direct := f.chooseSets(&l)
	taken := map[string]bool{}
	for _, p := range l.reach(direct) {
		switch {
		case l.isOwn(p):
		case p.Source.Registry == "":
			f.leaveOut("%s, which comes from a URL or a path", p.Name)
		case !slices.ContainsFunc(append([]string{pypi}, indexes...), func(index string) bool { return sameIndex(index, p.Source.Registry) }):
			// On our index, the name could be a stranger's.
			f.leaveOut("%s, whose index is not in PIP_INDEX_URL or PIP_EXTRA_INDEX_URL", p.Name)
		default:
			taken[p.Name] = true
			r, err := dependency{Name: p.Name, Version: p.Version, Marker: anyOf(p.Forks)}.requirement()
			if err != nil {
				return err
			}
			f.Constraints = append(f.Constraints, r)
		}
	}
	for _, d := range direct {
		if !taken[d.Name] {
			continue
		}
		if all := l.byName[d.Name]; len(all) == 1 {
			d.Version = all[0].Version
		}
		r, err := d.requirement()
		if err != nil {
			return err
		}
		f.Required = append(f.Required, r)
	}
	return nil
}

// chooseSets returns the dependencies of the project and of its workspace's members. It leaves out
// their groups and extras, unless it takes one of those to bring dbt.
func (f *File) chooseSets(l *lock) (direct []dependency) {
	optional := map[string][]dependency{}
	for _, p := range l.Package {
		if !l.isOwn(p) {
			continue
		}
		direct = append(direct, p.Dependencies...)
		for kind, sets := range map[string]map[string][]dependency{"dependency group": p.Groups, "extra": p.Extras} {
			for name, set := range sets {
				title := fmt.Sprintf("the %s %.50q", kind, name)
				optional[title] = append(optional[title], set...)
			}
		}
	}
	hasDBT := l.bringsDBT(direct)
	for _, title := range slices.Sorted(maps.Keys(optional)) {
		if f.full() {
			break
		}
		if !hasDBT && l.bringsDBT(optional[title]) {
			direct, hasDBT = append(direct, optional[title]...), true
		} else {
			f.leaveOut("%s", title)
		}
	}
	return direct
}

func (l *lock) isOwn(p *lockedPackage) bool {
	return p.Source.Editable == "." || p.Source.Virtual == "." || slices.Contains(l.Manifest.Members, p.Name)
}

func (l *lock) bringsDBT(from []dependency) bool {
	return slices.ContainsFunc(l.reach(from), func(p *lockedPackage) bool { return p.Name == "dbt-core" })
}

// reach returns the packages that the dependencies lead to on any machine, in the lock's order.
func (l *lock) reach(from []dependency) []*lockedPackage {
	type part struct {
		of    *lockedPackage
		extra string
	}
	seen := map[part]bool{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		d := queue[0]
		for _, p := range l.byName[d.Name] {
			if d.Version != "" && d.Version != p.Version {
				continue
			}
			if !seen[part{of: p}] {
				seen[part{of: p}], queue = true, append(queue, p.Dependencies...)
			}
			for _, extra := range d.Extra {
				if !seen[part{p, extra}] {
					seen[part{p, extra}], queue = true, append(queue, p.Extras[extra]...)
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(l.Package), func(p *lockedPackage) bool { return !seen[part{of: p}] })
}

// requirement goes by way of text, so that a lock can say no more than a requirements file.
func (d dependency) requirement() (Requirement, error) {
	want := Requirement{Name: d.Name, Extras: strings.Join(d.Extra, ","), Marker: d.Marker}
	if d.Version != "" {
		want.Versions = "==" + d.Version
	}
	if got, ok := Parse(want.String()); !ok || got != want {
		return Requirement{}, fmt.Errorf("the entry for %.50q is not what uv writes: run `uv lock`", d.Name)
	}
	return want, nil
}

// anyOf joins markers, in which "and" binds more tightly than "or".
func anyOf(markers []string) string { return strings.Join(markers, " or ") }

// sameIndex compares two addresses, less any login.
func sameIndex(a, b string) bool {
	x, errX := url.Parse(a)
	y, errY := url.Parse(b)
	return errX == nil && errY == nil && x.Host != "" && strings.EqualFold(x.Host, y.Host) &&
		strings.TrimRight(x.Path, "/") == strings.TrimRight(y.Path, "/")
}
