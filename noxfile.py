"""`nox` runs ruff, mypy and every test, and `nox -t matrix` the other builds and installs."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

import nox

ROOT = Path(__file__).parent.resolve()
PROJECT = nox.project.load_toml("pyproject.toml")
REQUIREMENTS = PROJECT["project"]["dependencies"]
TEST_TOOLS = nox.project.dependency_groups(PROJECT, "test")
EXTRAS = list(chain.from_iterable(PROJECT["project"]["optional-dependencies"].values()))
TRAINING_REQUIREMENTS = (
    "torch", "timm", "segmentation", "onnx>", "onnxscript", "matplotlib",
    "scikit", "scipy", "pandas", "imbalanced", "skops", "statsmodels", "xgboost",
)  # fmt: skip
# Their modules must import with none of `TRAINING_REQUIREMENTS` installed.
SCREENING_TEST_DIRECTORIES = (
    "api", "cli", "config", "domain", "io", "pipeline", "reporting", "sdk", "web",
    "plugins/cameras", "plugins/cle_unet", "plugins/temperatures",
)  # fmt: skip
# These paths below them import a training library at module level.
TRAINING_TEST_PATHS = (
    "api/test_evaluate_images.py",
    "api/test_load_model.py",
    "pipeline/classifier",
)
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

artifacts: dict[object, Path] = {}
"""The environments and archives that earlier sessions of this run have built."""

nox.options.default_venv_backend = "venv"
matrix = partial(nox.session, default=False, tags=["matrix"])


def get_site_packages(python: Path | str) -> str:
    program = "import sysconfig; print(sysconfig.get_path('purelib'))"
    return subprocess.check_output([python, "-c", program], text=True).strip()


def use_shared_dependencies(session: nox.Session) -> None:
    """torch is gigabytes, so the sessions share one copy of the dependencies."""
    shared = session.cache_dir / "dependencies"
    python = shared / Path(session.bin).name / "python"
    if shared not in artifacts:
        session.run("python", "-m", "venv", shared)
        tools = nox.project.dependency_groups(PROJECT, "test", "integration", "types")
        install = [python, "-m", "pip", "install", *REQUIREMENTS, *EXTRAS, *tools]
        session.run(*install, external=True, silent=True)
        artifacts[shared] = python
    session_packages = get_site_packages(Path(session.bin, "python"))
    Path(session_packages, "shared.pth").write_text(get_site_packages(python))


def build_source_archive(session: nox.Session, directory: Path) -> Path:
    """Build the sdist that all variants share, so that no stale build directory affects them."""
    if "source" not in artifacts:
        session.install("build")
        session.run("python", "-m", "build", "--sdist", "--outdir", directory, ROOT, silent=True)
        [artifacts["source"]] = directory.glob("*.tar.gz")
    return artifacts["source"]


def install_wheel(session: nox.Session, cpu: str, cuda: str, source: str | None = None) -> None:
    """Build and install a wheel, and leave the checkout so that only the wheel can be imported."""
    session.env.update(MASTIFRAME_CPU=cpu, MASTIFRAME_CUDA=cuda)
    if data := os.environ.get("MASTIFRAME_DATA"):
        session.env["MASTIFRAME_DATA"] = str(Path(session.invoked_from, data).resolve())
    directory = Path(tempfile.mkdtemp(dir=session.create_tmp())).resolve()
    variant = cpu, cuda, source, session.env.get("CXXFLAGS")
    if variant not in artifacts:
        origin = source or build_source_archive(session, directory)
        build = ["wheel", "--no-deps", "--no-cache-dir", "-w", directory, origin]
        session.run("python", "-m", "pip", *build, silent=True)
        [artifacts[variant]] = directory.glob("*.whl")
    session.install("--no-deps", "--force-reinstall", artifacts[variant])
    session.chdir(directory)


def run_pytest(session: nox.Session, *paths: str, options: tuple[str, ...] = ()) -> None:
    test_paths = (ROOT / "tests" / path for path in paths)
    arguments = "-q", "-n", "auto", "--dist", "loadfile", *test_paths, *options, *session.posargs
    session.run("python", "-m", "pytest", *arguments, env=SINGLE_THREAD_ENVIRONMENT)


def install_for_screening(session: nox.Session) -> None:
    session.install(*(item for item in REQUIREMENTS if not item.startswith(TRAINING_REQUIREMENTS)))


@nox.session
def lint(session: nox.Session) -> None:
    """ruff on all code. One of its rules keeps the core from importing a plugin."""
    session.install(*nox.project.dependency_groups(PROJECT, "lint"))
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@contextmanager
def enter_installed_layout(session: nox.Session) -> Iterator[None]:
    """Change to a temporary directory that holds the source as a wheel lays it out."""
    with tempfile.TemporaryDirectory() as directory, session.chdir(directory):
        shutil.copytree(ROOT / "mastiframe", "mastiframe")
        for name in ("conf", "plugins"):
            shutil.copytree(ROOT / name, f"mastiframe/{name}")
        yield


@nox.session
def layers(session: nox.Session) -> None:
    """The import contracts of pyproject.toml."""
    session.install(*nox.project.dependency_groups(PROJECT, "lint"))
    with enter_installed_layout(session):
        session.run("lint-imports", "--no-cache", ROOT / "pyproject.toml")


@nox.session
def types(session: nox.Session) -> None:
    """mypy on the source."""
    use_shared_dependencies(session)
    with enter_installed_layout(session):
        session.run("python", "-m", "mypy", "--config-file", ROOT / "pyproject.toml", "mastiframe")


@nox.session
def tests(session: nox.Session) -> None:
    """Every test, against an installed wheel with the CPU kernels."""
    use_shared_dependencies(session)
    install_wheel(session, cpu="required", cuda="off")
    run_pytest(session, "")


@nox.session(default=False)
def quick(session: nox.Session) -> None:
    """The tests that are marked neither `slow` nor `training`, against an editable install."""
    use_shared_dependencies(session)
    session.install("--no-deps", "-e", ROOT)
    run_pytest(session, "", options=("-m", "not slow and not training"))


@matrix
def tutorial(session: nox.Session) -> None:
    """The plugin tutorial's commands, in an empty directory beside an installed wheel."""
    use_shared_dependencies(session)
    install_wheel(session, cpu="required", cuda="off")
    page = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    with tempfile.TemporaryDirectory() as directory, session.chdir(directory):
        session.env.update(CHECKOUT=str(ROOT), PIP_QUIET="1")
        session.run("bash", "-ec", script, external=True, log=False)


@matrix
def no_extension(session: nox.Session) -> None:
    """The install that a machine with no compiler gets."""
    use_shared_dependencies(session)
    install_wheel(session, cpu="off", cuda="off")
    run_pytest(
        session, "ops", "plugins/cle_unet/test_udder_minus_eye.py", options=("-k", "not emulat")
    )


@matrix
def cuda(session: nox.Session) -> None:
    """The CUDA build, which fails if nvcc does, and the GPU tests, which skip without a GPU."""
    if not shutil.which("nvcc") and not os.environ.get("CI"):
        session.skip("nvcc is not on the PATH")
    use_shared_dependencies(session)
    install_wheel(session, cpu="required", cuda="required")
    run_pytest(session, "ops", options=("-k", "not emulat"))


@matrix
def screening(session: nox.Session) -> None:
    """Screening with neither torch nor scikit-learn installed."""
    install_for_screening(session)
    session.install(*TEST_TOOLS)
    install_wheel(session, cpu="required", cuda="off")
    ignored = (f"--ignore={ROOT / 'tests' / path}" for path in TRAINING_TEST_PATHS)
    options = "-m", "not training", "-k", "not real", *ignored
    run_pytest(session, *SCREENING_TEST_DIRECTORIES, options=options)


@matrix
def latest_sklearn(session: nox.Session) -> None:
    """Stored classifiers under the newest scikit-learn, which imbalanced-learn may not allow."""
    install_for_screening(session)
    libraries = (
        item
        for item in REQUIREMENTS
        if item.startswith(("matplotlib", "pandas", "skops", "xgboost"))
    )
    session.install("--upgrade", "scikit-learn>=1.10", *libraries, *TEST_TOOLS)
    install_wheel(session, cpu="required", cuda="off")
    run_pytest(session, "pipeline/classifier")


@matrix
def installed(session: nox.Session) -> None:
    """The demo, offline where the system can arrange it, from a wheel and from the git URL."""
    install_for_screening(session)
    offline = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.run([*offline, "true"], check=False).returncode:
        session.warn("cannot switch the network off here")
        offline = []
    for source in (None, f"git+{ROOT.as_uri()}"):
        install_wheel(session, cpu="required", cuda="off", source=source)
        with tempfile.TemporaryDirectory() as directory, session.chdir(directory):
            session.run(*offline, Path(session.bin, "mastiframe"), "demo", external=True)


@nox.session(default=False)
def fuzz(session: nox.Session) -> None:
    """Fuzz the parsers for so many seconds, then test the kernels under AddressSanitizer."""
    seconds = session.posargs.pop(0) if session.posargs else "1200"
    use_shared_dependencies(session)
    install_wheel(session, cpu="required", cuda="off")
    session.run("python", ROOT / "tests/fuzz/parsers.py", seconds)
    flags = "-fsanitize=address -fno-omit-frame-pointer"
    session.env.update(CFLAGS=flags, CXXFLAGS=flags, LDFLAGS=flags)
    install_wheel(session, cpu="required", cuda="off")
    preload = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    session.env.update(LD_PRELOAD=" ".join(preload), ASAN_OPTIONS="detect_leaks=0")
    names = ("eca", "losses", "regions", "region_properties")
    options = ("-k", "not emulat", "--capture=sys", "-n", "0")
    run_pytest(session, *(f"ops/test_{name}.py" for name in names), options=options)


@nox.session(default=False)
def benchmark(session: nox.Session) -> None:
    """One script of benchmarks/, such as `nox -s benchmark -- speed`."""
    name, *arguments = session.posargs or ["speed"]
    use_shared_dependencies(session)
    session.install(*nox.project.dependency_groups(PROJECT, "benchmark"))
    session.install("--no-deps", *nox.project.dependency_groups(PROJECT, "benchmark-no-deps"))
    install_wheel(session, cpu="required", cuda="auto")
    with session.chdir(session.invoked_from):
        session.run("python", ROOT / "benchmarks" / f"{name}.py", *arguments)


@nox.session(default=False)
def shipped(session: nox.Session) -> None:
    """Train the shipped model again: `nox -s shipped -- DATA WORK`. A rerun resumes."""
    if len(session.posargs) != 2:
        session.error("give the directory with udders/, eyes/ and negatives/, and one for models")
    data, work = (Path(session.invoked_from, item) for item in session.posargs)
    use_shared_dependencies(session)
    install_wheel(session, cpu="required", cuda="auto")
    session.run("python", ROOT / "benchmarks/shipped_data.py", data, work)
    first, second = work / "first", work / "second"
    derived = work / "heads", work / "negatives"
    for model, arguments in {
        first: ["experiment=shipped"],
        second: ["--model", first, "experiment=shipped_again"],
        work / "shipped": [*derived, "--model", second, "experiment=shipped_views"],
    }.items():
        if not model.exists():
            datasets = data / "udders", data / "eyes"
            session.run("mastiframe", "train", *datasets, *arguments, "--out", model)
