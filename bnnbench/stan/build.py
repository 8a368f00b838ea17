"""Native, optimised executables, kept in a cache keyed by everything that affects them."""

import hashlib
import logging
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from bnnbench.runtime.errors import ToolchainError, suggest
from bnnbench.runtime.files import cache_dir, locked, replacing
from bnnbench.runtime.progress import Advance, notify
from bnnbench.runtime.workers import count_jobs, run_in_workers
from bnnbench.stan.toolchain import Toolchain, find_toolchain

if TYPE_CHECKING:
    from cmdstanpy import CmdStanModel

PROGRAMS = ("nn_flexible", "nn_gaussian", "nn_counts", "nn_categorical", "logistic")
EXAMPLES = ("poisson_network",)  # of a program of your own

_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel; beside it in a checkout.
STAN_MODELS = next(path for root in (_PACKAGE, _PACKAGE.parent) if (path := root / "stan_models").is_dir())

_NATIVE = "-march=native -mtune=native" if platform.machine() == "x86_64" else "-mcpu=native"
_CHECK_RESOURCES = "Check that the disk has room and that 4 GB of memory is free."


def compile_model(name_or_path: str | os.PathLike[str]) -> "CmdStanModel":
    """A tuned, cached `CmdStanModel`.

    Give "nn_flexible", "nn_gaussian", "nn_counts", "nn_categorical" or "logistic", or the path of
    your own program, which may `#include` the files that those are made of.
    """
    from bnnbench.stan.fits import Model

    return Model(exe_file=build(name_or_path))


def program_path(name_or_path: str | os.PathLike[str]) -> Path:
    path = STAN_MODELS / f"{name_or_path}.stan" if name_or_path in PROGRAMS else Path(name_or_path)
    if not path.exists() and name_or_path in EXAMPLES:
        path = STAN_MODELS.with_name("examples") / f"{name_or_path}.stan"
    if not path.is_file():
        raise ValueError(
            f"There is no Stan program {str(name_or_path)!r}. {suggest(name_or_path, PROGRAMS + EXAMPLES)}"
        )
    return path.resolve()


def stanc(name_or_path: str | os.PathLike[str], *flags: str) -> str:
    """What the Stan compiler prints about a program."""
    path = program_path(name_or_path)
    compiler = find_toolchain().cmdstan / "bin" / "stanc"
    # Run from the program's folder, so that the path list holds no comma of the user's.
    command = [str(compiler), f"--include-paths=.,{STAN_MODELS}", *flags, str(path)]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True)
    if done.returncode:
        raise ValueError(f"Stan cannot read {path}:\n{done.stderr}")
    return done.stdout


def build(name_or_path: str | os.PathLike[str], *, tuned: bool = True) -> Path:
    """The program's executable, compiled if need be. Not `tuned` means CmdStan's stock build."""
    path = program_path(name_or_path)
    return build_source(path.name, _own_source(path) if path.parent == STAN_MODELS else flat_source(path), tuned)


def build_source(name: str, source: str, tuned: bool = True) -> Path:
    toolchain = find_toolchain()
    options = _make_options(toolchain, tuned)
    folder = cache_dir() / "builds" / _digest(_describe(toolchain), repr(options))
    executable = folder / _digest(source) / re.sub(r"\W", "_", name.removesuffix(".stan"), flags=re.ASCII)
    if not executable.exists():
        with locked(folder):  # programs with the same flags share CmdStan's main object
            if not executable.exists():
                notify(f"Compiling {name}, once; this takes a minute or two")
                environment = {
                    "CMDSTAN": str(toolchain.cmdstan),
                    "PATH": toolchain.search_path,
                    "MAKE": "make",
                    "MAKEFLAGS": f"-j{min(2, count_jobs(None))}",
                }
                task = partial(_compile, source, executable, toolchain, options, tuned)
                try:
                    run_in_workers([task], environment=environment)
                except ToolchainError as error:
                    raise _failure(f"Could not compile {name}", _CHECK_RESOURCES, str(error)) from None
    return executable


def flat_source(path: Path) -> str:
    """The program with its includes pasted in, so that a change to any of them rebuilds it."""
    return stanc(path, "--auto-format", "--canonicalize=includes,strip-comments")


_own_source = cache(flat_source)


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def _describe(toolchain: Toolchain) -> str:
    local = toolchain.cmdstan / "make" / "local"
    settings = local.read_text() if local.is_file() else ""
    flags = [os.environ.get(name) for name in ("CXXFLAGS", "CPPFLAGS", "LDFLAGS")]
    macros = _native_macros(toolchain.compiler or "", toolchain.search_path)
    return repr((toolchain.cmdstan, toolchain.version, settings, flags, macros))


@cache
def _native_macros(compiler: str, search_path: str) -> list[str]:
    """The compiler's own account of its version and of what "native" means on this CPU."""
    command = [*shlex.split(compiler), *_NATIVE.split(), "-E", "-dM", "-x", "c++", os.devnull]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "PATH": search_path})
    if done.returncode:
        raise _failure(f"The C++ compiler {compiler} does not work", "Set CXX to one that does.", done.stderr)
    return sorted(done.stdout.splitlines())


def _failure(what: str, advice: str, output: str) -> ToolchainError:
    if platform.system() == "Darwin" and not _has_macos_sdk():
        advice = "The macOS SDK is missing, and even conda's compiler needs it. Run `xcode-select --install`."
    return ToolchainError(f"{what}. {advice} The compiler ended with:\n{output[-2000:]}")


def _has_macos_sdk() -> bool:
    sdk = os.environ.get("SDKROOT")
    if not sdk and shutil.which("xcrun"):
        sdk = subprocess.run(["xcrun", "--show-sdk-path"], capture_output=True, text=True).stdout.strip()
    return bool(sdk and Path(sdk).is_dir())


def _make_options(toolchain: Toolchain, tuned: bool) -> dict[str, str]:
    # Precompiled headers would be written into CmdStan's folder.
    options = {"CXX": toolchain.compiler or "", "PRECOMPILED_HEADERS": "false"}
    if toolchain.conda_prefix:
        options["TBB_INC"] = shlex.quote(str(toolchain.conda_prefix / "include"))
    if tuned:
        options["STAN_NO_RANGE_CHECKS"] = "true"
        # CPPFLAGS_OPTIM comes last on the command line, after conda's -O2 and -march=nocona.
        options["CPPFLAGS_OPTIM"] = f"-O3 {_NATIVE} -DNDEBUG -fno-math-errno -fno-trapping-math"
        if toolchain.openblas:
            options["CPPFLAGS_OPTIM"] += " -DEIGEN_USE_BLAS"
            options["LDLIBS_OS"] = toolchain.openblas
    return options


def _compile(
    source: str,
    executable: Path,
    toolchain: Toolchain,
    options: dict[str, str],
    tuned: bool,
    advance: Advance,
) -> None:
    """Runs in a worker. Builds in a temporary folder, since make cannot take a path with spaces."""
    from cmdstanpy import compile_stan_file

    logging.getLogger("cmdstanpy").disabled = True
    shared = executable.parents[1]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = folder / "program" / f"{executable.name}.stan"
        program.parent.mkdir()
        program.write_text(source)
        # CmdStan's prebuilt main object has other flags, and linking to it corrupts the heap.
        main = shutil.copyfile(toolchain.cmdstan / "src" / "cmdstan" / "main.cpp", folder / "main.cpp")
        if not tuned and (stock := toolchain.cmdstan / "src" / "cmdstan" / "main.o").is_file():
            shutil.copyfile(stock, folder / stock.name)
        for main_object in shared.glob("main*.o"):
            shutil.copyfile(main_object, folder / main_object.name)
        try:
            built = compile_stan_file(
                program,
                stanc_options={"O1": True} if tuned else {},
                cpp_options={**options, "CMDSTAN_MAIN": str(main)},
            )
        except ValueError as error:
            raise ToolchainError(str(error)) from None
        executable.parent.mkdir(exist_ok=True)
        results = {path: shared / path.name for path in folder.glob("main*.o")} | {Path(built): executable}
        for made, kept in results.items():
            with replacing(kept) as copy:
                shutil.copy(made, copy)
