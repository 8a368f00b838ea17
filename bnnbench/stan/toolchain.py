"""Finding a CmdStan that can build programs, or installing conda-forge's."""

import os
import re
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from bnnbench.runtime.errors import ToolchainError
from bnnbench.runtime.files import cache_dir, locked
from bnnbench.runtime.progress import notify
from bnnbench.runtime.workers import check_posix
from bnnbench.stan.install import install

_OLDEST = (2, 37)  # what cmdstanpy 2 needs
_VERSION = "2.39"


@dataclass(frozen=True)
class Toolchain:
    """A CmdStan folder, which is only ever read, and the compiler and make that go with it."""

    cmdstan: Path

    @property
    def version(self) -> tuple[int, ...]:
        makefile = self.cmdstan / "makefile"
        found = makefile.is_file() and re.search(r"CMDSTAN_VERSION := (\d+)\.(\d+)", makefile.read_text())
        return tuple(map(int, found.groups())) if found else ()

    @property
    def conda_prefix(self) -> Path | None:
        prefix = self.cmdstan.parent.parent
        return prefix if (prefix / "conda-meta").is_dir() else None

    @property
    def search_path(self) -> str:
        own = [str(self.conda_prefix / "bin")] if self.conda_prefix else []
        return os.pathsep.join([*own, os.environ.get("PATH", "")])

    @property
    def compiler(self) -> str | None:
        """The command that compiles C++. A conda prefix has no plain g++."""
        folder = self.cmdstan.parent
        own = [*folder.glob("*-g++"), *folder.glob("*-clang++")] if self.conda_prefix else []
        names = [path.name for path in own] or [os.environ.get("CXX") or "g++", "clang++"]
        return next((name for name in names if shutil.which(name.split()[0], path=self.search_path)), None)

    @property
    def openblas(self) -> str | None:
        """How to link the prefix's OpenBLAS. One that came only as another package's need has no unversioned name."""
        found = sorted(self.conda_prefix.glob("lib/libopenblas.*")) if self.conda_prefix else []
        if any(path.name in ("libopenblas.so", "libopenblas.dylib") for path in found):
            return "-lopenblas"
        return shlex.quote(str(found[-1])) if found else None

    def fault(self) -> str | None:
        """Why this CmdStan cannot be used, if it cannot."""
        if not self.version:
            return "it is not a CmdStan folder"
        if self.version < _OLDEST:
            return f"it is older than {_OLDEST[0]}.{_OLDEST[1]}"
        # If any of these were missing, make would build it inside the user's folder.
        built = ("bin/stanc", "src/cmdstan/main.d", "stan/lib/stan_math/lib/sundials*/lib/*.a")
        if not all(any(self.cmdstan.glob(pattern)) for pattern in built):
            return "it is not built: run `make build` there"
        if self.compiler is None or not shutil.which("make", path=self.search_path):
            return "it needs a C++ compiler and make: install g++ or clang++, and make, or set CXX"
        return None


def find_toolchain() -> Toolchain:
    """The user's CmdStan if it is suitable; otherwise the cache's, installed on first use."""
    check_posix()
    if named := os.environ.get("CMDSTAN"):
        own = [Toolchain(Path(named).expanduser().resolve())]
    else:
        own = [Toolchain(path) for path in Path.home().glob(".cmdstan/cmdstan-*")]
        # conda sets CMDSTAN on activation, which notebooks and editors often skip.
        own += [Toolchain(path) for path in Path(sys.prefix).resolve().glob("bin/cmdstan")]
    passed_over = ""
    for toolchain in sorted(own, key=lambda toolchain: toolchain.version, reverse=True):
        if (fault := toolchain.fault()) is None:
            return toolchain
        passed_over += f"Not using the CmdStan at {toolchain.cmdstan}, because {fault}. "

    prefix = cache_dir() / f"cmdstan-{_VERSION}"
    toolchain = Toolchain(prefix / "bin" / "cmdstan")
    # The marker is written last, so a half-finished install is redone. It holds the prefix
    # because conda writes that into its files, so a moved cache is redone as well.
    marker = prefix / "installed-at"

    def is_installed() -> bool:
        return marker.is_file() and marker.read_text() == str(prefix) and toolchain.fault() is None

    if not is_installed():
        with locked(prefix):
            if not is_installed():
                notify(
                    f"{passed_over}Fetching CmdStan {_VERSION}, a C++ compiler and OpenBLAS from conda-forge, "
                    f"once: about 230 MB to download and 1 GB in {prefix}"
                )
                try:
                    install(prefix, _VERSION)
                except ToolchainError as error:
                    raise ToolchainError(
                        f"{passed_over}Could not install CmdStan from conda-forge: {error}\n"
                        "Check the network and that the cache has 2 GB free, then run `bnnbench setup`, which keeps "
                        "what was downloaded. Offline, set CMDSTAN to a built CmdStan 2.37 or newer, or use "
                        "method='mclmc', which needs no compiler."
                    ) from None
                marker.write_text(str(prefix))
    return toolchain
