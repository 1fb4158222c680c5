"""Seeded edits. Each finds its place in the project's files, and its values in the built tables.

None knows what it will do to a build: only dbt says that.
"""

import random
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, TypeVar

from proof.builds import Build, Node
from proof.tree import Tree
from proof.warehouses import Table

T = TypeVar("T")

MODELS, MACROS, PROPERTIES = "models/**/*.sql", "macros/*.sql", "models/**/*.yml"
TYPES = ["integer", "bigint", "numeric(18, 4)", "double precision", "text", "date", "timestamp"]
ON_SCHEMA_CHANGE = ["ignore", "fail", "append_new_columns", "sync_all_columns"]
INCREMENTAL_BRANCH = r"(?s)\{% if is_incremental\(\) %\}.*?\{% endif %\}"


class NoPlaceError(Exception):
    """The project has nowhere to make this edit."""


class Editor:
    def __init__(self, tree: Tree, base: Build, rng: random.Random) -> None:
        self.tree, self.rng = tree, rng
        self.nodes = sorted(base.nodes.values(), key=lambda node: node.name)
        self.tables = {base.nodes[n].name: table for n, table in base.tables.items() if table}

    def pick(self, choices: Sequence[T]) -> T:
        if not choices:
            raise NoPlaceError
        return self.rng.choice(choices)

    def model(self, *materialized: str) -> Node:
        kinds = materialized or ("view", "table", "incremental", "ephemeral")
        return self.pick([node for node in self.nodes if node.materialized in kinds])

    def contracted(self) -> Node:
        def has_contract(node: Node) -> bool:
            files = map(self.tree.read, self.tree.files(PROPERTIES))
            pattern = rf"(?m)^- name: {node.name}\n(  .*\n)*? +enforced: true"
            return any(re.search(pattern, text) for text in files)

        return self.pick([node for node in self.nodes if has_contract(node)])

    def table(self, node: Node) -> Table:
        return self.tables[node.name]

    def column(self, node: Node) -> str:
        return self.pick(list(self.table(node).types))

    def value(self, node: Node, column: str) -> str:
        value = self.pick(sorted({v for v in self.table(node).values(column) if v is not None}))
        if isinstance(value, int | float | Decimal):
            return str(value)
        return "'" + str(value).replace("'", "''") + "'"

    def condition(self, node: Node) -> str:
        column = self.column(node)
        if self.rng.random() < 0.2:
            return f"{column} is not null"
        return f"{column} {self.pick(['<>', '>=', '<=', '>'])} {self.value(node, column)}"

    def replace(self, files: str, pattern: str, new: str | Callable[[re.Match[str]], str]) -> None:
        """Replaces one of the pattern's matches in these files, outside comments."""
        places = [
            (path, match)
            for path in self.tree.files(files)
            for match in re.finditer(pattern, self.tree.read(path))
            if "--" not in match.string[: match.start() + 1].rpartition("\n")[2]
        ]
        path, match = self.pick(places)
        text = match.expand(new) if isinstance(new, str) else new(match)
        self.tree.write(path, match.string[: match.start()] + text + match.string[match.end() :])

    def swap(self, files: str, swaps: dict[str, list[str]]) -> None:
        self.replace(files, "|".join(map(re.escape, swaps)), lambda m: self.pick(swaps[m[0]]))

    def rename(self, old: str, new: str, *files: str) -> None:
        for path in self.tree.files(*files):
            self.tree.write(path, re.sub(rf"(?<!ref\(')\b{old}\b", new, self.tree.read(path)))

    def wrap(self, node: Node, select: str = "*", rest: str = "") -> None:
        inner = self.tree.read(node.path)
        self.tree.write(node.path, f"select {select} from (\n{inner}\n) as edited {rest}\n")

    def recompute(self, node: Node, column: str, expression: str | None) -> None:
        """Gives a column another expression, or drops it."""
        columns = {name: name for name in self.table(node).types}
        columns[column] = f"{expression} as {column}" if expression else ""
        self.wrap(node, ", ".join(filter(None, columns.values())))

    def configure(self, node: Node, **config: Any) -> None:
        arguments = ", ".join(f"{name}={value!r}" for name, value in config.items())
        self.tree.write(node.path, f"{self.tree.read(node.path)}\n{{{{ config({arguments}) }}}}\n")

    def edit_seed(self, change: Callable[[list[list[str]], int, int], object]) -> None:
        """Hands over a seed's lines, split at commas, with a random row and column."""
        path = self.model("seed").path
        lines = [line.split(",") for line in self.tree.read(path).splitlines()]
        change(lines, self.rng.randrange(1, len(lines)), self.rng.randrange(len(lines[0])))
        self.tree.write(path, "".join(",".join(line) + "\n" for line in lines))


Edit = Callable[[Editor], None]
E = TypeVar("E", bound=Edit)
FAMILIES: dict[str, list[Edit]] = {}


def edit(family: str) -> Callable[[E], E]:
    def register(function: E) -> E:
        FAMILIES.setdefault(family, []).append(function)
        return function

    return register


def make(editor: Editor, family: str) -> str:
    """Makes an edit of this family, or of any if the project has no place for one, and names it."""
    everything = [function for functions in FAMILIES.values() for function in functions]
    for functions in (FAMILIES[family], everything):
        for function in editor.rng.sample(functions, len(functions)):
            try:
                function(editor)
            except NoPlaceError:
                continue
            return function.__name__
    raise NoPlaceError


@edit("filter")
def filter_output(e: Editor) -> None:
    model = e.model()
    e.wrap(model, rest=f"where {e.condition(model)}")


@edit("filter")
def filter_input(e: Editor) -> None:
    def filtered(match: re.Match[str]) -> str:
        parent = e.pick([node for node in e.nodes if node.name == match[1]])
        return f"{match[0]} where {e.condition(parent)}"

    e.replace(MODELS, r"select \* from \{\{ ref\('(\w+)'\) \}\}(?=\s*\))", filtered)


@edit("filter")
def change_comparison(e: Editor) -> None:
    e.swap(MODELS, {" >= ": [" > ", " < "], " > ": [" >= "], " <> ": [" = "], " = '": [" <> '"]})


@edit("rename")
def rename_alias(e: Editor) -> None:
    e.replace(MODELS, r"(?m) as (\w+)(,?)$", r" as \1_v2\2")


@edit("rename")
def rename_everywhere(e: Editor) -> None:
    aliases = re.findall(r"(?m) as (\w+),?$", e.tree.read(e.model().path))
    old = e.pick(aliases)
    e.rename(old, f"{old}_v2", MODELS, *e.pick([[], [PROPERTIES, "*tests/*.sql", "snapshots/*"]]))


@edit("rename")
def drop_select_line(e: Editor) -> None:
    e.replace(MODELS, r"(?m)^ +[\w.]+( as \w+)?,\n", "")


@edit("retype")
def cast_column(e: Editor, model: Node | None = None) -> None:
    model = model or e.model()
    column = e.column(model)
    number = any(type(v) in (int, float, Decimal) for v in e.table(model).values(column))
    types = TYPES if e.rng.random() < 0.2 else TYPES[:5] if number else TYPES[4:]
    e.recompute(model, column, f"cast({column} as {e.pick(types)})")


@edit("join")
def change_join(e: Editor) -> None:
    others = ["right join", "full join"]
    e.swap(MODELS, {"left join": ["inner join", *others], "inner join": ["left join", *others]})


@edit("join")
def change_join_condition(e: Editor) -> None:
    def changed(match: re.Match[str]) -> str:
        left, right = match[1], match[2]
        return "on " + e.pick(
            [f"{right} = {left}", f"{left} >= {right}", f"{left} = {right} and 1 = 0"]
        )

    e.replace(MODELS, r"\bon\s+(\w+\.\w+) = (\w+\.\w+)", changed)


@edit("no-op")
def comment(e: Editor) -> None:
    note = e.pick(["-- it's a note", "/* select 1; */", "{# a note #}"])
    e.replace(e.pick([MODELS, MODELS, MACROS]), r"(?m)^(?= *(select|from|cast)\b)", note + "\n")


@edit("no-op")
def lay_out(e: Editor) -> None:
    path = e.model().path
    pattern, new = e.pick([(r"(?m)^ +", "\t"), (r"\n+", "\n\n"), (r",\n +(?=\w)", "\n  , ")])
    e.tree.write(path, re.sub(pattern, new, e.tree.read(path)) + "\n")


@edit("no-op")
def capitalize_keywords(e: Editor) -> None:
    path = e.model().path
    keywords = r"\b(select|from|where|left join|group by|as)\b"
    e.tree.write(path, re.sub(keywords, lambda match: match[0].upper(), e.tree.read(path)))


@edit("no-op")
def describe(e: Editor) -> None:
    with e.tree.properties(e.model().name) as properties:
        properties["description"] = "Described anew."


@edit("incremental")
def change_incremental_branch(e: Editor) -> None:
    def changed(match: re.Match[str]) -> str:
        old, new = e.pick(
            [
                (r"max\(", "min("),
                (r"max\((\w+)", r"max(\1_typo"),
                (r" >=? ", " <= "),
                (r" >= ", " > "),
                (r" > ", " >= "),
                (r"(?s).*", ""),
                (r"\bwhere ", "where 1 = 1 and "),
                (r"\bwhere (\w+)", r"where \1_typo"),
            ]
        )
        if not re.search(old, match[0]):
            raise NoPlaceError
        return re.sub(old, new, match[0], count=1)

    e.replace(MODELS, INCREMENTAL_BRANCH, changed)


@edit("incremental")
def change_incremental_config(e: Editor) -> None:
    model = e.model("incremental")
    configs: list[dict[str, Any]] = [
        {"unique_key": e.pick([None, e.column(model), "no_such_column"])},
        {"incremental_strategy": e.pick(["append", "delete+insert", "merge"])},
    ]
    e.configure(model, **e.pick(configs))


@edit("contract")
def edit_under_contract(e: Editor) -> None:
    model = e.contracted()
    e.pick([add_column, drop_column, cast_column, null_a_value, reorder_columns])(e, model)


@edit("contract")
def add_constraint(e: Editor) -> None:
    model = e.contracted()
    constraint = {"type": e.pick(["not_null", "unique", "primary_key", "check"])}
    if constraint["type"] == "check":
        constraint["expression"] = e.condition(model)
    with e.tree.column(model.name, e.column(model)) as column:
        column.setdefault("constraints", []).append(constraint)


@edit("contract")
def add_contract(e: Editor) -> None:
    model = e.model("table", "view", "incremental")
    e.tree.enforce_contract(model.name, e.table(model))
    if model.materialized == "incremental":
        e.configure(model, on_schema_change=e.pick(ON_SCHEMA_CHANGE[:3]))
    with e.tree.column(model.name, e.column(model)) as column:
        column |= e.pick([{}, {"data_type": e.pick(TYPES)}, {"constraints": [{"type": "unique"}]}])


@edit("seed")
def change_cell(e: Editor) -> None:
    def change(lines: list[list[str]], row: int, column: int) -> None:
        other = e.pick(lines[1:])[column]
        lines[row][column] = e.pick([other, other, "", "n/a", "1.5"])

    e.edit_seed(change)


@edit("seed")
def change_rows(e: Editor) -> None:
    def change(lines: list[list[str]], row: int, _: int) -> None:
        new = [str(1000 + row), *lines[row][1:]]
        lines += e.pick([[], [lines[row]], [lines[row], new], [lines[row]] * 2])
        del lines[row]

    e.edit_seed(change)


@edit("seed")
def change_seed_columns(e: Editor) -> None:
    def add(lines: list[list[str]], _row: int, _column: int) -> None:
        for n, line in enumerate(lines):
            line.append(str(n) if n else "extra")

    def drop(lines: list[list[str]], _row: int, column: int) -> None:
        for line in lines:
            del line[column]

    e.edit_seed(e.pick([add, drop]))


@edit("seed")
def set_column_type(e: Editor) -> None:
    seed = e.model("seed")
    with e.tree.properties(seed.name, "seeds") as properties:
        properties["config"] = {"column_types": {e.column(seed): e.pick(TYPES[1:5])}}


@edit("macro")
def change_macro(e: Editor) -> None:
    e.swap(MACROS, {"100": ["10", "1000", "(50 + 50)"], ", 2)": [", 1)", ", 4)"], " / ": [" * "]})


@edit("macro")
def change_variable(e: Editor) -> None:
    with e.tree.yaml("dbt_project.yml") as project:
        name = e.pick([name for name, value in project["vars"].items() if isinstance(value, int)])
        project["vars"][name] += e.pick([-5, 1, 20])


@edit("macro")
def rename_macro(e: Editor) -> None:
    text = "".join(map(e.tree.read, e.tree.files(MACROS)))
    old = e.pick(re.findall(r"macro (?!generate_)(\w+)", text))
    e.rename(old, f"{old}_v2", "macros/*", *e.pick([[], [MODELS], [MODELS]]))


@edit("config")
def change_materialization(e: Editor) -> None:
    model = e.model()
    kinds = [k for k in ("view", "table", "incremental") if k != model.materialized]
    e.configure(model, materialized=e.pick(kinds))


@edit("config")
def change_folder_materialization(e: Editor) -> None:
    e.swap("dbt_project.yml", {": view": [": table"], ": table": [": view"]})


@edit("config")
def add_test(e: Editor) -> None:
    model = e.model("view", "table", "incremental")
    config = e.pick(
        [{}, {}, {"severity": "warn"}, {"where": e.condition(model)}, {"error_if": ">50"}]
    )
    with e.tree.column(model.name, e.column(model)) as column:
        key = "tests" if "tests" in column else "data_tests"
        test = e.pick([name for name in ("unique", "not_null") if name not in column.get(key, [])])
        column.setdefault(key, []).append({test: {"config": config}})


@edit("config")
def change_what_no_query_shows(e: Editor) -> None:
    model = e.model("table")
    hook = f"delete from {{{{ this }}}} where not ({e.condition(model)})"
    configs: list[dict[str, Any]] = [
        {"tags": ["nightly"]},
        {"alias": f"{model.name}_v2"},
        {"enabled": False},
        {"post_hook": hook},
    ]
    e.configure(model, **e.pick(configs))


@edit("on_schema_change")
def change_incremental_columns(e: Editor) -> None:
    model = e.model("incremental")
    e.pick([add_column, drop_column, cast_column])(e, model)
    e.configure(model, on_schema_change=e.pick(ON_SCHEMA_CHANGE))


@edit("refactor")
def rename_cte(e: Editor) -> None:
    path = e.model().path
    old = e.pick(re.findall(r"(\w+) as \(\n", e.tree.read(path)))
    text = re.sub(rf"(?<!['\w]){old}(?![\w'(])", f"{old}_rows", e.tree.read(path))
    e.tree.write(path, text)


@edit("refactor")
def reorder_columns(e: Editor, model: Node | None = None) -> None:
    model = model or e.model()
    columns = list(e.table(model).types)
    e.wrap(model, ", ".join(e.rng.sample(columns, len(columns))))


@edit("refactor")
def restate(e: Editor) -> None:
    model = e.model()
    key = e.column(model)
    select, rest = e.pick([("*", "where 1 = 1"), ("distinct *", ""), ("*", f"order by {key} desc")])
    e.wrap(model, select, rest)


@edit("refactor")
def extract_model(e: Editor) -> None:
    model = e.model("view", "table")
    inner = f"int_{model.name}"
    config = f"{{{{ config(materialized='{e.pick(['ephemeral', 'view'])}') }}}}"
    e.tree.write(f"models/{inner}.sql", f"{e.tree.read(model.path)}\n{config}\n")
    e.tree.write(model.path, f"select * from {{{{ ref('{inner}') }}}}\n")


@edit("expression")
def change_operator(e: Editor) -> None:
    e.swap(
        MODELS,
        {
            "sum(": ["max(", "avg("],
            "min(": ["max("],
            "count(*)": ["count(1)", "count(*) + 1"],
            " + ": [" - "],
            " - ": [" + "],
            " / ": [" * "],
            "greatest(": ["least("],
            "else 0": ["else null"],
        },
    )


@edit("expression")
def change_text(e: Editor) -> None:
    """Each of these would be mere layout, or a comment, outside quotes."""
    change = e.pick(["{}", "{} ", "{} -- x"])
    case = str.upper if change == "{}" else str
    e.replace(
        MODELS, r"(=|<>|then|else) '(\w+)'", lambda m: f"{m[1]} '{change.format(case(m[2]))}'"
    )


@edit("expression")
def add_column(e: Editor, model: Node | None = None) -> None:
    model = model or e.model()
    e.wrap(model, f"*, {e.column(model)} as extra")


@edit("rename")
def drop_column(e: Editor, model: Node | None = None) -> None:
    model = model or e.model()
    e.recompute(model, e.column(model), None)


@edit("expression")
def null_a_value(e: Editor, model: Node | None = None) -> None:
    model = model or e.model()
    column = e.column(model)
    e.recompute(model, column, f"case when {column} <> {e.value(model, column)} then {column} end")
