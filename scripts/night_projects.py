"""The real projects of a night: how each is downloaded, set up and tested, and the edits that are made to it."""

import shlex
import shutil
import subprocess
import sys
import tarfile
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from agent_programs import write
from mock_model.script import Json
from toolbox import CACHE


@dataclass(frozen=True)
class File:
    path: str
    text: str


@dataclass(frozen=True)
class Replacement:
    path: str
    old: str
    new: str

    def apply(self, text: str) -> str:
        if text.count(self.old) != 1:
            raise ValueError(f"{self.path} does not hold this exactly once: {self.old}")
        return text.replace(self.old, self.new)


class Project(ABC):
    name: str
    package: str
    version: str
    needs: tuple[str, ...] = ()
    # No package brings the .gitignore of its repository.
    ignored: tuple[str, ...]
    # Adds a function, and the test that fails without it.
    feature: Replacement
    feature_test: File
    # Leaves valid code that one of the project's own tests rejects, and what that test then prints.
    breakage: Replacement
    complaint: str

    def __init__(self) -> None:
        self.cache = CACHE / f"{self.package}-{self.version}"

    def download(self) -> None:
        if self.cache.exists():
            return
        # The folder gets its name last, so an interrupted download is never taken for a whole one.
        partial = CACHE / f"{self.cache.name}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        self.fetch(partial)
        partial.rename(self.cache)

    @abstractmethod
    def fetch(self, folder: Path) -> None:
        """Leaves the project in `source`, and beside it all that setting it up needs."""

    def install_tools(self, home: Path) -> list[Path]:
        """Readies a home for work with no network, and gives the folders to add to PATH."""
        return []

    @abstractmethod
    def set_up(self) -> str:
        """The shell command that readies a new clone."""

    @abstractmethod
    def test(self, checkout: Path) -> str:
        """The shell command that runs the tests."""

    @abstractmethod
    def new_test(self, word: str) -> File:
        """A test of how the project treats this word. It passes with or without the feature."""

    def settings(self, checkout: Path) -> Json:
        return {"gates": {"tests": self.test(checkout)}}


def run(folder: Path, *command: str | Path) -> None:
    subprocess.run(command, cwd=folder, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def unpack(folder: Path, top: str) -> None:
    """Makes `source` of the one archive in the folder."""
    (archive,) = folder.glob("*gz")
    with tarfile.open(archive) as contents:
        contents.extractall(folder, filter="data")
    (folder / top).rename(folder / "source")


class Python(Project):
    name, package, version = "python", "cachetools", "5.5.2"
    ignored = (".venv/", "*.egg-info/", "__pycache__/", ".pytest_cache/")
    wheels = (
        "setuptools==75.8.0",
        "wheel==0.45.1",
        "pytest==8.3.5",
        "iniconfig==2.0.0",
        "packaging==24.2",
        "pluggy==1.5.0",
        # pytest needs these on Python 3.10.
        "exceptiongroup==1.2.2",
        "tomli==2.2.1",
    )
    feature = Replacement(
        "src/cachetools/keys.py",
        "def methodkey(",
        'def firstkey(first, *args, **kwargs):\n    """Return a cache key for the first argument alone."""\n'
        "    return hashkey(first)\n\n\ndef methodkey(",
    )
    feature_test = File(
        "tests/test_firstkey.py",
        "from cachetools.keys import firstkey\n\n\n"
        "def test_firstkey():\n    assert firstkey(1, 2) == firstkey(1, x=3) != firstkey(2)\n",
    )
    breakage = Replacement("src/cachetools/keys.py", "    key += tuple(type(v) for v in args)\n", "")
    complaint = "FAILED tests/test_keys.py::CacheKeysTest::test_typedkey"

    def fetch(self, folder: Path) -> None:
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        run(folder, *download, "--no-binary", self.package, f"{self.package}=={self.version}")
        run(folder, *download, "--only-binary", ":all:", "--dest", "wheels", *self.wheels)
        unpack(folder, f"{self.package}-{self.version}")

    def set_up(self) -> str:
        create = [sys.executable, "-m", "venv", ".venv"]
        install = [".venv/bin/pip", "install", "--no-compile", "--no-index", "--find-links", str(self.cache / "wheels")]
        return f"{shlex.join(create)} && {shlex.join(install)} --editable . pytest"

    def test(self, checkout: Path) -> str:
        return shlex.join([str(checkout / ".venv/bin/python"), "-m", "pytest", "--quiet"])

    def new_test(self, word: str) -> File:
        body = f'def test_{word}():\n    assert hashkey("{word}") != hashkey("{word.upper()}")\n'
        return File(f"tests/test_{word}.py", f"from cachetools.keys import hashkey\n\n\n{body}")


class Node(Project):
    name, package, version = "node", "shell-quote", "1.7.3"
    ignored = ("node_modules/",)
    pnpm = "pnpm@10.18.0"
    feature = Replacement(
        "index.js",
        "// '<(' is process substitution",
        "exports.quoteOne = function (x) {\n    return exports.quote([x]);\n};\n\n// '<(' is process substitution",
    )
    feature_test = File(
        "test/quote_one.js",
        "var test = require('tape');\n\ntest('quoteOne', function (t) {\n"
        "    t.equal(require('../').quoteOne('a b'), \"'a b'\");\n    t.end();\n});\n",
    )
    breakage = Replacement("index.js", "    }).join(' ');\n", "    }).join('');\n")
    complaint = "test/quote.js"

    def fetch(self, folder: Path) -> None:
        run(folder, "npm", "pack", "--silent", f"{self.package}@{self.version}")
        unpack(folder, "package")
        run(folder, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", "pnpm", self.pnpm)
        # The package has no lock file. Resolving by time makes the same one on any day.
        options = ["--config.resolution-mode=time-based", "--ignore-scripts", f"--store-dir={folder / 'store'}"]
        run(folder / "source", folder / "pnpm/node_modules/.bin/pnpm", "install", *options)
        shutil.rmtree(folder / "source/node_modules")

    def install_tools(self, home: Path) -> list[Path]:
        shutil.copytree(self.cache / "store", home / ".local/share/pnpm/store")
        return [self.cache / "pnpm/node_modules/.bin"]

    def set_up(self) -> str:
        return "pnpm install --frozen-lockfile --offline"

    def test(self, checkout: Path) -> str:
        # Its `pnpm test` has the shell expand the glob, and this tape may then end before it has loaded every file.
        return "pnpm exec tape 'test/*.js'"

    def new_test(self, word: str) -> File:
        body = f"    t.same(require('../').parse('\"{word} {word}\"'), ['{word} {word}']);\n    t.end();\n"
        return File(f"test/{word}.js", f"var test = require('tape');\n\ntest('{word}', function (t) {{\n{body}}});\n")

    def settings(self, checkout: Path) -> Json:
        return super().settings(checkout) | {"worktree": {"setup": self.set_up()}}


class Rust(Project):
    name, package, version = "rust", "strsim", "0.11.1"
    needs = ("cargo", "rustc", "cc")
    ignored = ("/target/", "/Cargo.lock")
    feature = Replacement(
        "src/lib.rs",
        "    generic_hamming(a.chars(), b.chars())\n}\n",
        "    generic_hamming(a.chars(), b.chars())\n}\n\n/// Whether one edit turns `a` into `b`.\n"
        "pub fn one_edit_apart(a: &str, b: &str) -> bool {\n    levenshtein(a, b) == 1\n}\n",
    )
    feature_test = File(
        "tests/one_edit_apart.rs",
        '#[test]\nfn one_edit_apart() {\n    assert!(strsim::one_edit_apart("cat", "cart"));\n'
        '    assert!(!strsim::one_edit_apart("cat", "cat"));\n}\n',
    )
    breakage = Replacement(
        "src/lib.rs", "(None, None) => return Ok(count),", "(None, None) => return Ok(count.min(1)),"
    )
    complaint = "hamming_diff ... FAILED"

    def fetch(self, folder: Path) -> None:
        # Cargo downloads a crate only as a dependency of another.
        package = '[package]\nname = "download"\nedition = "2021"\n\n[workspace]\n\n'
        write(folder / "Cargo.toml", f'{package}[dependencies]\n{self.package} = "={self.version}"\n')
        write(folder / "src/lib.rs", "")
        run(folder, "cargo", "vendor", "--quiet", "--respect-source-config")
        source = (folder / "vendor" / self.package).rename(folder / "source")
        (source / "Cargo.toml.orig").replace(source / "Cargo.toml")
        (source / ".cargo-checksum.json").unlink()

    def install_tools(self, home: Path) -> list[Path]:
        # rustup's own `cargo` would look for its toolchains in the empty home.
        return [Path(subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()) / "bin"]

    def set_up(self) -> str:
        return "cargo build --offline"

    def test(self, checkout: Path) -> str:
        return "cargo test --offline --tests"

    def new_test(self, word: str) -> File:
        body = f'    assert_eq!(strsim::levenshtein("{word}", "{word.upper()}"), {len(word)});\n'
        return File(f"tests/{word}.rs", f"#[test]\nfn {word}() {{\n{body}}}\n")


PROJECTS: dict[str, Project] = {project.name: project for project in (Python(), Node(), Rust())}
