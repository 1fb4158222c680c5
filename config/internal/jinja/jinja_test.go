package jinja_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dbtbox/dbtbox/config/internal/jinja"
)

const secret = "hunter2-marker"

var variables = map[string]string{
	"PORT": "5432", "STAGE": "prod", "EMPTY": "", "YES": "True", "LOWER": "true", "PADDED": " 007 ",
	"RATIO": "1.50", "SECRET": secret, "prod_USER": "ada", "MAIL": "Ada.L@example.com",
	"NESTED": "{{ env_var('SECRET') }}",
	"JSON":   `{"key": "a\nb", "n": [1, -2.5, None], "m": {"k": True}}`,
}

func env(name string) (string, bool) {
	v, ok := variables[name]
	return v, ok
}

var context = jinja.Context{Env: env, Var: func(name string) (any, bool, error) {
	v, ok := map[string]any{"n": 3, "who": "Ada", "sly": variables["NESTED"]}[name]
	return v, ok, nil
}}

// Each value is what dbt-core 1.12's ProfileRenderer gives.
var rendered = []struct {
	text string
	want any
}{
	{"", ""},
	{"5432", "5432"},
	{"a }} b { c", "a }} b { c"},
	{"a\r\nb\n\n", "a\nb\n"},
	{"{{ env_var('PORT') }}", "5432"},
	{"{{ env_var('NESTED') }}", "{{ env_var('SECRET') }}"},
	{"{{ env_var('EMPTY', 'x') }}", ""},
	{"{{ env_var('NONE', 4) }}", 4},
	{"{{ env_var('NONE', -4.5) }}", -4.5},
	{"{{ env_var('NONE', false) }}", false},
	{`{{env_var("NONE", default = "x",)}}`, "x"},
	{"{{ env_var('NONE', env_var('STAGE')) }}", "prod"},
	{"{{ env_var(env_var('STAGE') ~ '_USER') }}", "ada"},
	{"{{ env_var('PORT') | as_number }}", 5432},
	{"{{ env_var('PORT') | as_number }}\n", 5432},
	{"{{ env_var('PORT') | as_number }} ", "5432 "},
	{" {{- env_var('PORT') | int -}} {# why -#} ", 5432},
	{"{{ env_var('RATIO') | as_number }}", 1.5},
	{"{{ env_var('RATIO') | int }}", 1},
	{"{{ env_var('PADDED') | int }}", 7},
	{"{{ env_var('STAGE') | int }}", 0},
	{"{{ env_var('STAGE') | int(3) }}", 3},
	{"{{ env_var('PORT') | float }}", 5432.0},
	{"v{{ env_var('PORT') | float }}", "v5432.0"},
	{"{{ env_var('PORT') | int | string }}", "5432"},
	{"{{ env_var('PORT') | int | as_text }}", "5432"},
	{"{{ env_var('YES') | as_bool }}", true},
	{"{{ (env_var('STAGE') == 'dev') | as_bool }}", false},
	{"{{ env_var('LOWER') | as_native }}", "true"},
	{"{{ env_var('PADDED') | as_native }}", " 007 "},
	{"{{ env_var('JSON') | as_native }}", map[string]any{
		"key": "a\nb", "n": []any{1, -2.5, nil}, "m": map[string]any{"k": true},
	}},
	{"{{ 5 }}", "5"},
	{"{{ true }}", "True"},
	{"{{ none }}", "None"},
	{"{{ '5' | int }}", "5"},
	{"{{ '5' | as_number }}", 5},
	{"{{ none | as_native }}", nil},
	{`{{ 'it\'s }} \d\t\u00e9' }}`, "it's }} \\d\té"},
	{"{{ 'a' ~ 1 ~ env_var('STAGE') | upper }}", "a1PROD"},
	{"{{ ' A-B ' | trim | lower | replace('-', '_') }}", "a_b"},
	{"{{ env_var('EMPTY') | default('x') }}", ""},
	{"{{ env_var('EMPTY') | default('x', true) }}", "x"},
	{"{{ env_var('EMPTY') or 'x' }}", "x"},
	{"{{ 8 if env_var('STAGE') == 'prod' else env_var('NONE') }}", 8},
	{"{{ 'a' if env_var('PORT') == 5432 else 'b' if not env_var('EMPTY') and 1 != 2 else 'c' }}", "b"},
	{"db{{ '_ci' if env_var('EMPTY') }}", "db"},
	{"{{ 'dbt_' + env_var('MAIL').split('@')[0].lower().replace('.', '_') }}", "dbt_ada_l"},
	{"{{ env_var('MAIL')[:3] ~ env_var('MAIL')[-4:] ~ env_var('MAIL')[99] }}", "Ada.com"},
	{"{{ env_var('PORT') | int + 1 }}", 5433},
	{"{{ 1 + 1 }}", "2"},
	{"{{ -7 // 2 }} {{ -7 % 2 }} {{ 6 / 3 }} {{ 2 * 1.5 }}", "-4 1 2.0 3.0"},
	{"{{ env_var('STAGE') in ['prod', 'ci'] }}", true},
	{"{{ env_var('STAGE') not in ('prod',) or 'ro' not in env_var('STAGE') }}", false},
	{"{{ {'prod': {'n': 8}}[env_var('STAGE')].n }}", 8},
	{"{{ {'a': 1}.get(env_var('STAGE'), 'x') }}", "x"},
	{"{% if env_var('STAGE') == 'dev' %}a{% elif var('n') > 2 %}b{% else %}c{% endif %}", "b"},
	{"{% if true -%} {{ env_var('PORT') | as_number }} {%- endif %}\n", 5432},
	{"{% if true %} {{ env_var('PORT') | as_number }}{% endif %}", " 5432"},
	{"{% set who = var('who') | lower %}{{ who }}_{{ who | length }}", "ada_3"},
	{"{% raw %}{{ a }}{% endraw %}", "{{ a }}"},
	{"{{ var('n') }}", 3},
	{"{{ var('none', none) is none }}", true},
	{"{{ '{}_{}'.format(var('who'), 1) }} {{ '%s_%d%%' % ('a', 2) }}", "Ada_1 a_2%"},
	{"{{ env_var('MAIL').split('.') | as_native }}", []any{"Ada", "L@example", "com"}},
	{`{{ fromjson('{"a": [1, 2.5, true]}') }}`, map[string]any{"a": []any{1, 2.5, true}}},
	{"{{ 'straße'.upper() }} {{ 'a b/c+@' | urlencode }}", "STRASSE a%20b/c%2B%40"},
}

func TestRenderAgreesWithDbt(t *testing.T) {
	for _, c := range rendered {
		got, err := jinja.Render(c.text, context)
		if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
			t.Errorf("Render(%q): error %v, -want +got:\n%s", c.text, err, diff)
		}
	}
}

var refused = []struct{ text, want string }{
	{"{{ env_var('NONE') }}", `"NONE" is not set`},
	{"{{ env_var('NONE', none) }}", `"NONE" is not set`},
	{"{{ env_var(env_var('SECRET')) }}", `"env_var('SECRET')" is not set`},
	{"{{ env_var('SECRET') | as_number }}", "as_number"},
	{"{{ env_var('SECRET') | as_bool }}", "as_bool"},
	{"{{ env_var('LOWER') | as_bool }}", "True or False"},
	{"{{ env_var('YES') | as_number }}", "as_number"},
	{"{{ env_var('SECRET') | reverse }}", `filter "reverse"`},
	{"{{ env_var('SECRET').title() }}", `method "title"`},
	{"{{ env_var('SECRET').__class__ }}", `attribute "__class__"`},
	{"{{ env_var('SECRET') + 1 }}", "operator + on (text, a number)"},
	{"{{ env_var('SECRET') * 9999999999 }}", "operator *"},
	{"{{ 9 ** 9 }}", "operator **"},
	{"{{ 9999999999 * 9999999999 }}", "too large"},
	{"{{ 1 % 0 }}", "zero"},
	{"{{ '%9999999999s' % 'a' }}", "field"},
	{"{{ 'a' ~ {'b': 1} }}", "mapping as text"},
	{"{{ '(1, 2)' | as_native }}", "as_native"},
	{"{{ env_var() }}", "without the argument"},
	{"{{ env_var('A', 'b', 'c') }}", "an argument of env_var"},
	{"{{ var('x') }}", `"x" is not in --vars`},
	{"{{ var('sly') }}", "holds a template"},
	{"{{ 'a' if true else target }}", `name "target"`},
	{"{% for a in 'b' %}{% endfor %}", "statement {% for %}"},
	{"{% include 'a' %}", "statement {% include %}"},
	{"{% if true %}a", "endif"},
	{"{% set a = 'aaaa' %}" + strings.Repeat("{% set a = [a, a] %}", 60), "limit"},
	{"{{ 'a'", "not closed"},
	{"{{ 'a }}", "not closed"},
	{"{# a", "not closed"},
	{"{{ }}", "ends too early"},
	{"{{ " + strings.Repeat("(", 5000), "limit"},
	{"{{ 'aaaa'" + strings.Repeat("| replace('a', 'aaaaaaaa')", 20) + " }}", "limit"},
	{"{{ '" + strings.Repeat("a", 50_000) + "'" + strings.Repeat("| lower", 20) + " }}", "limit"},
}

func TestRenderNamesWhatItRefuses(t *testing.T) {
	for _, c := range refused {
		_, err := jinja.Render(c.text, context)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), secret) {
			t.Errorf("Render(%.60q): error %v, want one with %q and no value", c.text, err, c.want)
		}
	}
}

func TestNilEnvHasNoVariables(t *testing.T) {
	_, err := jinja.Render("{{ env_var('PATH') }}", jinja.Context{})
	if unset, ok := errors.AsType[*jinja.UnsetError](err); !ok || unset.Name != "PATH" {
		t.Errorf("error %v, want an UnsetError for PATH", err)
	}
}

func TestVariablesListsEveryBranch(t *testing.T) {
	got, err := jinja.Variables("{{ env_var('A') if false else env_var('B_' ~ env_var(var='C')) }}{# env_var('D') #}")
	if diff := cmp.Diff([]string{"A", "C", "'B_' ~ env_var(var='C')"}, got); err != nil || diff != "" {
		t.Errorf("error %v, -want +got:\n%s", err, diff)
	}
}

func FuzzRender(f *testing.F) {
	for _, c := range rendered {
		f.Add(c.text, variables["JSON"])
	}
	for _, c := range refused {
		f.Add(c.text, "")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		reads := 0
		_, err := jinja.Render(text, jinja.Context{Var: context.Var, Env: func(name string) (string, bool) {
			reads++
			if name == "JSON" {
				return value, true
			}
			return env(name)
		}})
		if err != nil && strings.Contains(err.Error(), secret) && !strings.Contains(text, secret) {
			t.Errorf("the error holds a value: %v", err)
		}
		if names, _ := jinja.Variables(text); reads > len(names) {
			t.Errorf("read %d variables, but listed %q", reads, names)
		}
	})
}
