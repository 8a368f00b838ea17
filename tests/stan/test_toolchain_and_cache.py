import shutil
import socket
import subprocess
import sys
import uuid

import psutil
import pytest
from support import python, wait_for

from bnnbench import ToolchainError
from bnnbench.runtime.files import cache_dir
from bnnbench.stan import build as building
from bnnbench.stan.toolchain import Toolchain, find_toolchain


@pytest.fixture
def new_program(tmp_path):
    """A program that no cache has seen. Its builds are removed afterwards."""
    name = f"probe_{uuid.uuid4().hex}"
    (tmp_path / "a folder").mkdir()
    (path := tmp_path / "a folder" / f"{name}.stan").write_text(
        f"parameters {{ real {name}; }} model {{ {name} ~ std_normal(); }}"
    )
    yield path
    for executable in list(cache_dir().glob(f"builds/*/*/{name}")):
        shutil.rmtree(executable.parent)


@pytest.fixture
def offline(monkeypatch, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("BNNBENCH_CHANNEL", f"http://127.0.0.1:{closed.getsockname()[1]}/channel")
        monkeypatch.setenv("BNNBENCH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.delenv("CMDSTAN", raising=False)
        monkeypatch.setattr(sys, "prefix", str(tmp_path))
        monkeypatch.setattr("bnnbench.stan.install.RETRIES", 0)
        yield


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def test_a_second_build_compiles_nothing(monkeypatch):
    first = building.build("logistic")
    monkeypatch.setattr(building, "run_in_workers", None)
    assert building.build("logistic") == first


def test_new_sources_flags_or_cpu_rebuild(monkeypatch, tmp_path):
    wanted = []
    monkeypatch.setattr(building, "run_in_workers", lambda tasks, **_: wanted.append(tasks[0].args[1]))
    monkeypatch.setenv("CMDSTAN", str(find_toolchain().cmdstan))
    monkeypatch.setenv("BNNBENCH_CACHE", str(tmp_path))
    (program := tmp_path / "own.stan").write_text("#include part.stan\n")
    for text in ("parameters { real a; }", "parameters { real b; }"):
        (tmp_path / "part.stan").write_text(text)
        building.build(program)
    monkeypatch.setenv("CXXFLAGS", "-DOTHER")
    building.build(program)
    monkeypatch.setattr(building, "_native_macros", lambda *_: ["another CPU"])
    building.build(program)
    assert len(set(wanted)) == 4


def test_offline_the_error_says_what_to_do(offline):
    with pytest.raises(ToolchainError, match="Offline, set CMDSTAN"):
        find_toolchain()
    assert not list(cache_dir().glob("*/installed-at"))


def test_with_no_compiler_the_error_says_so(offline, monkeypatch, tmp_path):
    home = tmp_path / "cmdstan"
    for name in (
        "makefile",
        "bin/stanc",
        "src/cmdstan/main.d",
        "stan/lib/stan_math/lib/sundials_6/lib/libsundials.a",
    ):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("CMDSTAN_VERSION := 2.38.0")
    monkeypatch.setenv("CMDSTAN", str(home))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolchainError, match=r"needs a C\+\+ compiler and make: install"):
        find_toolchain()
    (home / "makefile").write_text("CMDSTAN_VERSION := 2.30.0")
    assert "older than 2.37" in Toolchain(home).fault()


def test_the_cmdstan_of_a_conda_environment_is_found_and_its_openblas_links(monkeypatch, tmp_path):
    fetched, prefix = find_toolchain(), tmp_path / "an environment"
    for folder in ("conda-meta", "bin/cmdstan", "lib"):
        (prefix / folder).mkdir(parents=True)
    monkeypatch.setattr(sys, "prefix", str(prefix))
    monkeypatch.setattr(Toolchain, "fault", lambda self: None)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CMDSTAN", raising=False)
    assert (find_toolchain().conda_prefix, find_toolchain().openblas) == (prefix, None)

    def compile_cpp(source, *flags):
        command = f"{fetched.compiler} -x c++ - -x none {' '.join(flags)}"
        subprocess.run(
            command, shell=True, input=source.encode(), cwd=prefix, env={"PATH": fetched.search_path}, check=True
        )

    # Only the versioned name, as when OpenBLAS came with NumPy.
    compile_cpp("int only_here() { return 0; }", "-shared -fPIC -o lib/libopenblas.so.0")
    compile_cpp("int only_here(); int main() { return only_here(); }", find_toolchain().openblas)


@pytest.mark.parametrize(("xcrun", "advice"), [("exit 1", "xcode-select --install"), ("echo /", "disk has room")])
def test_on_macos_a_missing_sdk_is_named(xcrun, advice, new_program, monkeypatch, tmp_path):
    def fail(*tasks, **options):
        raise ToolchainError("fatal error: 'wchar.h' file not found")

    (tmp_path / "xcrun").write_text(f"#!/bin/sh\n{xcrun}\n")
    (tmp_path / "xcrun").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.delenv("SDKROOT", raising=False)
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr(building, "run_in_workers", fail)
    with pytest.raises(ToolchainError, match=f"(?s)Could not compile .*{advice}.*wchar.h"):
        building.build(new_program)


def test_a_cache_that_cannot_be_written_is_named(offline, monkeypatch, tmp_path):
    (tmp_path / "file").touch()  # unlike a read-only folder, this stops root too
    monkeypatch.setenv("BNNBENCH_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(OSError, match=r"Cannot write to the cache.*Set BNNBENCH_CACHE"):
        find_toolchain()


def test_a_warm_cache_is_only_read():
    folder = building.build("logistic").parent  # other tests may be building beside it
    lock = folder.with_name(folder.name + ".lock")
    lock.unlink(missing_ok=True)
    before = snapshot(folder)
    _, errors = python("from bnnbench.stan.build import build; build('logistic')").communicate()
    assert (errors, snapshot(folder), lock.exists()) == ("", before, False)


def compiles_by_two_fits_at_once(program, tuned, **environment):
    code = (
        "from cmdstanpy import CmdStanModel; from bnnbench.stan.build import build;"
        f"print(CmdStanModel(exe_file=build({str(program)!r}, tuned={tuned})).optimize(seed=1).converged)"
    )
    outputs, errors = zip(*(process.communicate() for process in [python(code, **environment) for _ in range(2)]))
    assert outputs == ("True\n", "True\n"), errors
    assert "".join(errors).count("Fetching") <= 1
    return "".join(errors).count("Compiling")


def test_a_killed_compile_is_redone_once_and_never_writes_in_cmdstan(new_program):
    building.build("logistic")
    cmdstan = find_toolchain().cmdstan
    before = snapshot(cmdstan)
    process = python(f"from bnnbench import compile_model; compile_model({str(new_program)!r})", CMDSTAN=str(cmdstan))
    family = wait_for(lambda: len(found := psutil.Process(process.pid).children(recursive=True)) >= 4 and found)
    process.kill()
    process.communicate()
    wait_for(
        lambda: not any(member.is_running() and member.status() != psutil.STATUS_ZOMBIE for member in family),
        10,
    )

    assert compiles_by_two_fits_at_once(new_program, tuned=True, CMDSTAN=str(cmdstan)) == 1
    assert snapshot(cmdstan) == before
    assert list(new_program.parent.iterdir()) == [new_program]


def test_two_first_fits_at_once_in_a_half_installed_cache_with_spaces(tmp_path):
    cache = cache_dir() / "tests" / "a cache with spaces"  # kept, so that only a cold run downloads and compiles
    if not list(cache.glob("*/installed-at")):
        (cache / "cmdstan-2.39" / "bin" / "cmdstan").mkdir(parents=True, exist_ok=True)
    (program := tmp_path / "small.stan").write_text("parameters { real a; } model { a ~ std_normal(); }")
    before = set(cache.glob("builds/*/*/small"))
    count = compiles_by_two_fits_at_once(program, False, BNNBENCH_CACHE=str(cache), CMDSTAN="", HOME=str(tmp_path))
    assert count == len(set(cache.glob("builds/*/*/small")) - before)


def test_a_syntax_error_is_shown(tmp_path):
    (program := tmp_path / "bad.stan").write_text("parameters { real a }")
    with pytest.raises(ValueError, match="line 1"):
        building.compile_model(program)
    with pytest.raises(ValueError, match="Did you mean 'nn_gaussian'"):
        building.compile_model("nn_gausian")
