"""Column lineage through real dbt, with the warehouse up and down."""

from collections.abc import Iterator

import pytest
import shop

from dbtbox_worker.lineage_source import LineageSource
from dbtbox_worker.project import Project
from dbtbox_worker.sql.column_lineage import Direction, Lineage, trace


@pytest.fixture(scope="module", params=[True, False], ids=["up", "down"])
def project(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Project]:
    with shop.load(tmp_path_factory.mktemp("shop"), up=request.param) as loaded:
        yield loaded


def follow(project: Project, node: str, column: str, direction: Direction) -> Lineage:
    source = LineageSource(project)
    return trace(source, source.dialect, node, column, direction, limit=100)


@pytest.mark.parametrize(
    ("model", "column", "want"),
    [
        ("priced", "price", {"base.amount", "raw.orders.amount", "rates.rate"}),
        ("stale", "added", {"raw.orders.amount"}),
        ("closed", "id", {"history.id", "stale.id", "raw.orders.id"}),
        ("closed", "closed_at", {"history.dbt_valid_to"}),
        ("from_file", "rate", {"raw.file.rate"}),
    ],
)
def test_follows_the_sql(project: Project, model: str, column: str, want: set[str]) -> None:
    found = follow(project, f"model.shop.{model}", column, "upstream")
    assert {f"{node.split('.', 2)[2]}.{name}" for node, name in found.columns[1:]} == want


def test_a_column_that_the_sql_dropped_has_no_lineage(project: Project) -> None:
    found = follow(project, "model.shop.stale", "dropped", "upstream")
    assert not found.edges
    assert "the SQL does not select it" in found.unresolved[0].reason


def test_names_a_model_that_does_not_compile(project: Project) -> None:
    found = follow(project, "source.shop.raw.orders", "amount", "downstream")
    assert ("model.shop.priced", "price") in found.columns
    reasons = {gap.unique_id: gap.reason for gap in found.unresolved}
    assert "division by zero" in reasons["model.shop.broken"]


def test_leaves_the_manifest_uncompiled(project: Project) -> None:
    follow(project, "model.shop.priced", "price", "upstream")
    node = project.manifest.nodes["model.shop.priced"]
    assert (node.compiled, node.extra_ctes) == (False, [])
