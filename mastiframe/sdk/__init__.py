"""Everything that a plugin needs: hook markers, protocols, data types and helpers.

Every name is imported on first use, so a plugin's entry module can import from here without
slowing start-up. `docs/sdk.md` is the reference.
"""
# ruff: noqa: E402


class _AllModules:
    def __contains__(self, module_name: str) -> bool:
        return True


__lazy_modules__ = _AllModules()

from mastiframe.domain import quarter_geometry, validation
from mastiframe.domain.anatomy import Quarter, View, list_quarters
from mastiframe.domain.annotations import OutlinedFrame
from mastiframe.domain.clocks import compute_interval
from mastiframe.domain.features import Columns, FeatureRow
from mastiframe.domain.file_names import make_frame_stem, make_unique_stem, parse_file_identity
from mastiframe.domain.frames import (
    BACKGROUND,
    CLASS_NAMES,
    EYE,
    REGIONS,
    UDDER,
    BoolMask,
    Frame,
    Mask,
    QuarterLayout,
    Recording,
)
from mastiframe.domain.herd_levels import (
    PeerReadings,
    SideKey,
    estimate_milking_levels,
    make_value_getter,
)
from mastiframe.domain.history import History, Visit
from mastiframe.domain.identity import CowKey, IdentitySource, normalize_cow_id
from mastiframe.domain.milkings import milkings
from mastiframe.domain.observations import (
    Basis,
    Decision,
    Evidence,
    Extraction,
    Observation,
    Verdict,
)
from mastiframe.domain.passages import Passage, TagRead, TagReport
from mastiframe.domain.predictors import (
    DenseNetwork,
    GaussianBayes,
    KernelMachine,
    NearestNeighbors,
    TreeEnsemble,
)
from mastiframe.domain.time_series import DailySeries, Timeline, compute_history_features
from mastiframe.errors import InputError, MastiframeError, UsageError
from mastiframe.io import images, palettes, protobuf
from mastiframe.io.annotations.labelme import Labelme
from mastiframe.io.annotations.picture_check import has_image_mismatch
from mastiframe.io.cache import cache_array, cache_file, compute_digest
from mastiframe.io.images import intensity
from mastiframe.io.manifest import ManifestEntry
from mastiframe.io.read_errors import DecodeError, translate_decoder_errors, translate_read_errors
from mastiframe.io.tables import Sheet, normalize_column_name, read_table
from mastiframe.io.tables.delimited import MISSING_VALUES, decode_text, read_delimited_rows
from mastiframe.io.tables.milk_results import GRADES, YES_NO, read_feature_column
from mastiframe.io.tables.workbooks import XLS_SIGNATURE, read_workbook_tabs
from mastiframe.io.tag_logs import read_tag_list, read_tag_log
from mastiframe.io.writers import write_files
from mastiframe.sdk.charts import Chart, ChartData, Charting, RegressionFit
from mastiframe.sdk.hookspecs import Component, FinishedRun, hookimpl
from mastiframe.sdk.identifiers import (
    FileIdentifier,
    Identification,
    IdentityInputs,
    PassageIdentifier,
)
from mastiframe.sdk.inference import Network
from mastiframe.sdk.margins import compute_margins
from mastiframe.sdk.onnx_export import export_onnx
from mastiframe.sdk.outlines import OutlineSegmenter
from mastiframe.sdk.progress import show_progress
from mastiframe.sdk.protocols import (
    Augmenting,
    Classifier,
    Clip,
    Controlled,
    Explaining,
    Extractor,
    HistoryExtractor,
    Learner,
    Resegmenting,
    RowExtractor,
    RowSource,
    Rule,
    ScoreRule,
    Segmenter,
    Simulator,
    Source,
    Stored,
    TrainingJob,
)
from mastiframe.sdk.temperature_rules import (
    OPPOSITE_SIDE,
    WET_ADVICE,
    Comparison,
    Judge,
    block_on_wet_reference,
    describe_measurement,
    format_temperature_difference,
    is_above_limit,
)
from mastiframe.sdk.udder_crop import Colormap, UdderView

__all__ = [name for name in dir() if not name.startswith("_")]
