"""The input paths of `train` and `evaluate`, and each camera file's label."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from mastiframe.config.schema import Config
from mastiframe.domain.file_names import guess_cow_and_side, is_possible_cow_name
from mastiframe.domain.identity import CowKey, IdentitySource, is_placeholder_id
from mastiframe.domain.milk_tests import (
    MilkTest,
    find_matching_test,
    group_by_cow,
    select_worst_test,
)
from mastiframe.domain.observations import ObservationKey
from mastiframe.errors import InputError, UsageError
from mastiframe.io.manifest import ManifestEntry
from mastiframe.io.paths import PathLike, list_files, make_file_key, parse_existing_paths
from mastiframe.io.tables import Sheet, normalize_column_name, read_table
from mastiframe.io.tables.data_frames import TableInput, parse_inputs
from mastiframe.io.tables.milk_results import YES_NO
from mastiframe.io.tables.milk_sheet import read_milk_tests
from mastiframe.pipeline.discovery import find_input_files

_LABEL_SHEETS = ("labels.csv", "labels.xlsx")
_CLASS_DIRECTORIES = {word: value for word, value in YES_NO.items() if len(word) > 3}


def _read_directory_label(file: Path, root: Path) -> MilkTest | None:
    """Return the label of the innermost class directory above `file`, with a guess at the cow."""
    names = (root.resolve().name, *file.relative_to(root).parts[:-1])
    for depth, name in reversed(list(enumerate(names, 1))):
        if (label := _CLASS_DIRECTORIES.get(normalize_column_name(name))) is not None:
            cows = guess_cow_and_side(file.stem) or [*filter(is_possible_cow_name, names[depth:])]
            return MilkTest(cows[0] if cows else "", None, None, label, file=file)
    return None


def _has_file_column(path: Path) -> bool:
    try:
        sheet = read_table(path, ["file"])
    except InputError:
        return False
    return any(file and file.is_file() for file in sheet.parse_paths(sheet.find_column("file")))


@dataclass(frozen=True)
class DatasetPaths:
    directories: Sequence[Path]
    sheet: Path | None
    manifest: Path | None = None
    tables: Sequence[TableInput] = ()
    """The tables that are the data themselves. If there are any, `sheet` is None."""
    events: TableInput | None = None
    thermal_table: Sheet | None = None
    """Thermal readings by cow and day, which are joined to `tables`."""

    @classmethod
    def from_paths(
        cls, inputs: Sequence[TableInput], manifest: PathLike | None = None, events: Any = None
    ) -> Self:
        """Sort the inputs of a verb. `events` is a case list, as a path or a DataFrame."""
        manifest = None if manifest is None else parse_existing_paths(manifest)[0]
        directories = [path for path in inputs if isinstance(path, Path) and path.is_dir()]
        children = (file for root in directories for file in root.iterdir())
        sheets = [table for table in inputs if table not in directories]
        files = [path for path in sheets if isinstance(path, Path)]
        if sheets and not directories and not any(map(_has_file_column, files[:1])):
            events = None if events is None else parse_inputs(events, "events")[0]
            return cls((), None, manifest, sheets, events)
        if events is not None:
            raise UsageError("--events labels the rows of tables; give camera files a label sheet")
        if len(sheets) > len(files):
            raise UsageError("the labels of camera files must be a file; use DataFrame.to_csv")
        files = files or [file for file in children if file.name.lower() in _LABEL_SHEETS]
        if len(files) > 1:
            raise UsageError(f"give at most one sheet, not {files[0]} and {files[1]}")
        result = cls(directories, next(iter(files), None), manifest)
        # Without other labels, those in the manifest apply.
        return replace(result, sheet=manifest) if manifest and not result.has_labels else result

    @property
    def is_table(self) -> bool:
        return bool(self.tables)

    @cached_property
    def has_labels(self) -> bool:
        files = ((file, root) for root in self.directories for file in list_files(root))
        return bool(self.sheet or self.tables) or any(
            _read_directory_label(*pair) for pair in files
        )

    def check_labels(self) -> None:
        if not self.has_labels:
            raise UsageError(
                f"{self.directories[0]} has no labels; sort its files into healthy/ and mastitis/, "
                "or give a sheet of SCC, CMT or labels after it"
            )


class FileLabels:
    """The labels of camera files: from the sheet if there is one, else from class directories."""

    def __init__(self, paths: DatasetPaths, config: Config) -> None:
        self.match_days, roots = config.data.match_days, paths.directories
        self.files = find_input_files(roots, filter(None, (paths.sheet, paths.manifest)))
        if paths.sheet:
            self.tests = list(self._read_sheet(paths.sheet, config))
            listed = filter(None, (test.file for test in self.tests))
            files = {make_file_key(file): file for file in (*listed, *self.files)}.values()
            self.files = [file for file in files if not (roots and file == paths.sheet)]
        else:
            pairs = ((file, next(filter(file.is_relative_to, roots))) for file in self.files)
            self.tests = [test for pair in pairs if (test := _read_directory_label(*pair))]
        self.quarters = {q for t in self.tests if t.positive is not None for q in t.quarters}
        self._tests_by_cow: dict[CowKey, list[MilkTest]] = {}
        self._tests_by_file: dict[str, list[MilkTest]] = defaultdict(list)
        for test in self.tests:
            if test.file:
                self._tests_by_file[make_file_key(test.file)].append(test)

    def _read_sheet(self, path: Path, config: Config) -> Iterator[MilkTest]:
        files_by_name = defaultdict(list)
        for file in self.files:
            for name in {file.name, file.stem}:
                files_by_name[name].append(file)
        for test in read_milk_tests(read_table(path, options=config.sheet), config.data):
            # A sheet in another directory than its images usually lists only their names.
            matches = files_by_name[test.file.name] if test.file and not test.file.exists() else []
            yield replace(test, file=matches[0]) if len(matches) == 1 else test

    def index_cows(self, keys: Iterable[ObservationKey]) -> None:
        """Index the tests that name no file by the farms and cows of `keys`."""
        farms, tests = {key.cow_key.farm for key in keys}, [t for t in self.tests if not t.file]
        self._tests_by_cow = group_by_cow(tests, farms, {t.cow_key.farm for t in tests})

    def make_manifest(self) -> dict[str, ManifestEntry] | None:
        """Return the sheet as a manifest, if every row has a file, a cow and a side."""
        if not all(test.file and test.cow and test.side for test in self.tests):
            return None
        return {
            key: ManifestEntry(test.file, test.cow, test.side, test.day, test.farm)
            for key, (test, *others) in self._tests_by_file.items()
            if test.file and all(other.side == test.side for other in others)
            if not is_placeholder_id(test.cow)
        } or None

    def get_tests(self, key: ObservationKey) -> list[MilkTest]:
        tests = [t for file in key.files for t in self._tests_by_file.get(make_file_key(file), ())]
        cow_tests = self._tests_by_cow.get(key.cow_key, [])
        # A bare file stem such as `0042` may be a counter, so it must match as typed.
        return tests or [test for test in cow_tests if key.is_known or test.cow == key.cow]

    def find_label(self, key: ObservationKey) -> MilkTest | None:
        if (tests := self.get_tests(key)) and tests[0].file:
            tests = [test for test in tests if not key.side or test.side in (None, key.side)]
            return select_worst_test(tests) if tests else None
        return find_matching_test(tests, key.side, key.time, self.match_days, self.quarters)

    def get_cow(self, key: ObservationKey) -> str | None:
        """Return the cow's id, if the data states it."""
        tests = [] if key.identity_source == IdentitySource.MANIFEST else self.get_tests(key)
        return next((test.cow for test in tests if test.cow), key.cow if key.is_known else None)

    def get_farm(self, key: ObservationKey) -> str:
        return key.farm or next((test.farm for test in self.get_tests(key) if test.farm), "")
