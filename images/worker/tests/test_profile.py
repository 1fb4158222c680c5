"""The profile that the worker writes for dbt."""

from pathlib import Path

import pytest
from dbt.config.profile import read_profile
from dbt.config.renderer import ProfileRenderer

from dbtbox_worker import profile


@pytest.mark.parametrize("value", ["plain", "{{ 1 }}", "a{#", "a key\n", "two\r\nlines"])
def test_dbt_reads_each_value_as_the_host_rendered_it(tmp_path: Path, value: str) -> None:
    profile.write(str(tmp_path), "shop", "dev", {"token": value})
    written = read_profile(str(tmp_path))["shop"]["outputs"]["dev"]
    assert ProfileRenderer({}).render_data(written) == {"token": value}
