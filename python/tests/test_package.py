import os
import shutil
import subprocess
import sys
import venv

import pytest

from support import ROOT


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def wheel(clone):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", clone, clone / "python")
    return next(clone.glob("*.whl"))


def git_url(clone):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
        run("git", *command, cwd=clone)
    return f"arbiterd-client @ git+file://localhost{clone}#subdirectory=python"


@pytest.fixture(scope="module")
def with_stock_pip(tmp_path_factory):
    """An environment in which pip is the one that Python brings. That of 3.11 refuses git+file:///PATH."""
    bare = tmp_path_factory.mktemp("bare")
    venv.create(bare, with_pip=True)
    return os.environ | {"PYTHONPATH": str(next(bare.glob("lib/*/site-packages")))}


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_package_runs_the_example(daemon, tmp_path, with_stock_pip, source):
    clone, site = tmp_path / "clone", tmp_path / "site"
    shutil.copytree(ROOT / "python", clone / "python")
    offline = ("--no-index", "--no-deps", "--no-build-isolation")
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, source(clone), env=with_stock_pip)
    outside = {"cwd": tmp_path, "env": {"PYTHONPATH": str(site)}}

    probe = "import arbiterd, sys; print(arbiterd.__file__, 'langchain_core' in sys.modules)"
    assert run(sys.executable, "-c", probe, **outside).split() == [f"{site}/arbiterd/__init__.py", "False"]
    assert (site / "arbiterd/py.typed").exists()
    output = run(sys.executable, ROOT / "examples/python/refund.py", daemon.address, **outside)
    assert [line for line in output.splitlines() if "refund(" in line] == ["refund(A7, 42) is carried out"]
