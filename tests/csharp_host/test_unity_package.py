"""The Unity package's files, and its components on a stand-in for UnityEngine."""

import json
from importlib.metadata import version

import pytest
import yaml

from support.csharp_host import cases_of, verdicts
from support.unity_package import PACKAGE, assets, meta_of


def read(name):
    return json.loads((PACKAGE / name).read_text("utf-8"))


def test_every_file_and_folder_has_a_meta_file_of_its_own():
    metas = set(PACKAGE.rglob("*.meta"))
    assert metas == set(map(meta_of, assets())), "Run tests/support/unity_package.py."
    guids = {yaml.load(meta.read_text("utf-8"), yaml.BaseLoader)["guid"] for meta in metas}
    assert len(guids) == len(metas)


def test_the_manifests_agree():
    package = read("package.json")
    assert package["version"] == version("sparring")
    assert all((PACKAGE / sample["path"]).is_dir() for sample in package["samples"])
    library = read("Runtime/Sparring.asmdef")
    assert read("Unity/Sparring.Unity.asmdef")["references"] == [library["name"]]


@pytest.mark.parametrize("case", cases_of("Components"))
def test_case(case, tmp_path):
    assert verdicts([case], tmp_path, "mono")[case] == "passed"
