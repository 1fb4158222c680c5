"""Random templates, from the parts of Jinja that dbtbox renders and their awkward values."""

import random

ENV = {"N": "12", "MAIL": " Ada.L@x.Straße ", "EMPTY": "", "JSON": '{"a": [1, 2.5], "b": true}'}

# Semicolons part the items. Each X stands for another expression.
_ATOMS_TEXT = """0; 1; 2; -3; 2.5; 1_0; true; none; 'a'; 'a.b'; ''; '007'; '1e3'; '(1,)'; 'True';
    '%s'; '{}'; '[1]'; env_var('N'); env_var('MAIL'); env_var('EMPTY'); env_var('JSON');
    env_var('NONE', 4); ['a', 1]; ('a', 'b'); {'a': 1}; fromjson(env_var('JSON'))"""
_FORMS_TEXT = """X + X; X - X; X * X; X / X; X // X; X % X; X ~ X; X == X; X != X; X < X; X >= X;
    X and X; X or X; X in X; X not in X; not X; X if X; X if X else X; X is none; X is not defined;
    (X); -X; X[X]; X[X:]; X[:X]; X.a; [X]; X|int; X|float; X|string; X|lower; X|upper; X|trim;
    X|length; X|first; X|last; X|urlencode; X|default(X); X|join(X); X|format(X); X|as_number;
    X|as_bool; X|as_native; X|as_text; X|replace(X,X); (X).split(X); (X).split(); (X).strip(X);
    (X).lower(); (X).startswith(X); (X).format(X); (X).join(X); (X).get(X)"""
_ATOMS = [item.strip() for item in _ATOMS_TEXT.split(";")]
_FORMS = [item.strip() for item in _FORMS_TEXT.split(";")]
_TEMPLATES = [
    *["{{ X }}"] * 4,
    "a{{ X }}\n",
    " {{- X -}} {# c #}",
    "{% if X %}{{ X }}{% elif X -%} b {%- else %} {% endif %}",
    "{% set v = X %}{{ v }}",
]


def _fill(form: str, depth: int, rng: random.Random) -> str:
    first, *rest = form.split("X")
    for part in rest:
        nested = depth > 0 and rng.random() < 0.6
        inner = _fill(rng.choice(_FORMS), depth - 1, rng) if nested else rng.choice(_ATOMS)
        first += inner + part
    return first


def sample(count: int) -> list[str]:
    """Return the same templates each time."""
    rng = random.Random(1)
    return [_fill(rng.choice(_TEMPLATES), 3, rng) for _ in range(count)]
