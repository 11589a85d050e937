"""The settings of the papers' estimators: the [model] table of a spec."""

from typing import Literal

from msgspec import Struct

Name = Literal["one-to-one", "textbook", "three-class", "labelled", "direct", "conventional", "refinement", "moments"]
Missing = Literal["ignore", "disagree", "level", "tied", "impute", "expected", "complete"]
Source = Literal["global", "block", "adjusted", "labels"]


class Setting(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One field's own settings. What it leaves open comes from the `Method`.

    `m` and `u` are for agreement, or list every level from agreement down to disagreement, and then the gap if that
    is a level. `proxy` names the field whose m this one takes, from labels or from an earlier estimate.
    """

    name: str
    missing: Missing | None = None
    impute: float | None = None
    m: float | tuple[float, ...] | None = None
    u: float | tuple[float, ...] | None = None
    fix: tuple[Literal["m", "u"], ...] = ()
    m_range: tuple[float, float] | None = None
    u_range: tuple[float, float] | None = None
    proxy: str | None = None
    decay: float | None = None
    frequency: bool | None = None


class Method(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How m, u and p are estimated. `m`, `p` and `u_from` give EM its start, and the other methods their values."""

    method: Name = "one-to-one"
    compare: tuple[str, ...] | None = None  # the fields that are evidence; None is all
    missing: Missing = "ignore"
    impute: float = 0.5
    classes: int | None = None  # None is two, and for one-to-one a third of housemates if that changes the result
    interactions: str | None = None  # such as "independent - (a,b,c,def)", matches first
    frequency: bool = False

    m: float = 0.9
    p: float | None = None
    matches: float | None = None  # p, as a number of pairs
    u_from: Source | None = None
    sample: int | None = None  # count this many random pairs of the block, in place of all
    labels: str | None = None  # a file of known pairs
    global_m: bool = False  # count m on all the known matches, in the block or not
    earlier: str | None = None  # the JSON of an earlier estimate
    decay: float = 0.0  # the share of matches whose value has since changed or been spoilt

    fix: tuple[Literal["m", "u", "p"], ...] = ()
    m_range: tuple[float, float] = (0.0, 1.0)
    u_range: tuple[float, float] = (0.0, 1.0)
    p_range: tuple[float, float] = (0.0, 1.0)
    bound_p: bool = False  # at most one match for each record of the smaller file
    m_above_u: bool = False
    ordered: bool = False  # no level weighs more than a stronger one

    starts: int = 1
    rounds: int = 1  # of refinement
    tolerance: float = 1e-4
    max_iterations: int = 500
    smoothing: float = 0.01  # pairs added to each class

    fields: tuple[Setting, ...] = ()
