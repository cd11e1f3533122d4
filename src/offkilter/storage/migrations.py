"""Bringing the records of an earlier model format up to the present one."""

from collections.abc import Callable
from typing import Any

from offkilter.storage.encoding import Record

# Format 1 named each type by its class.
FORMAT_1_TAGS = frozendict(
    Angles="angles",
    Avoidance="avoidance",
    Bins="bins",
    BlankRows="blank-rows",
    Column="column",
    Components="principal-components",
    Conditional="conditional",
    Contour="rbf-boundary",
    EmpiricalLaw="empirical-distribution",
    Evidence="ensemble",
    FLaw="f-distribution",
    FeatureScorer="pipeline",
    Features="preprocessing",
    Forest="forest",
    Gaussian="gaussian",
    IndependentLevels="independent-levels",
    Isolation="local-distance",
    Judge="fitted-model",
    Kernel="kernel",
    LatentMixture="latent-mixture",
    Learner="learner",
    LevelCounts="level-counts",
    LevelScorer="pipeline",
    LevelSlots="level-slots",
    LocalWhitening="local-whitening",
    MahalanobisScorer="mahalanobis",
    Member="member",
    Mixture="gaussian-mixture",
    Moves="moves",
    NearestRows="nearest-rows",
    NormalScores="normal-scores",
    OneHot="one-hot",
    Panel="members",
    Plane="plane",
    RankedSurprise="summed-surprisal",
    Rarity="rarity",
    Reconstruction="reconstruction",
    Relations="relations",
    Schema="schema",
    Sphere="sphere",
    Support="support",
    Trees="trees",
)
_FORMAT_1_FIELDS = frozendict(
    law="distribution",
    plain_law="raw_distribution",
    own_law="own_distribution",
    full_law="full_distribution",
    judge_="fitted_",
)


def _from_format_1(record: Record) -> Record:
    fields = {
        _FORMAT_1_FIELDS.get(name, name.replace("surprise", "surprisal")): value
        for name, value in record.fields.items()
    }
    match record.tag:
        case "state":
            return Record(record.tag, fields)
        case "Column":
            fields |= _type_and_role(fields.pop("kind"), fields)
        case "Features":
            fields = {"steps": _feature_steps(**fields)}
        case "FeatureScorer":
            fields["preprocessing"] = fields.pop("features")
        case "LevelScorer":
            fields["preprocessing"] = Record("preprocessing", {"steps": (fields.pop("bins"),)})
        case "Member":
            fields["scorer"] = fields.pop("model")
        case "Panel":
            features = fields["preprocessing"] = fields.pop("features")
            for member in fields["members"]:
                if (model := member.fields["scorer"]).tag not in ("avoidance", "moves", "rarity"):
                    parts = {"preprocessing": features, "model": model}
                    member.fields["scorer"] = Record("pipeline", parts)
    return Record(FORMAT_1_TAGS[record.tag], fields)


def _type_and_role(kind: str, column: dict[str, Any]) -> dict[str, str]:
    if kind in ("number", "category", "constant"):
        return {"type": "category" if column["levels"] else "number", "role": "watched"}
    role = "group" if column["note"] == "it names the subgroups" else "set aside"
    return {"type": "unread" if kind == "ignored" else kind, "role": role}


def _feature_steps(
    one_hot: Record, gaussian: Record, donors: Any, **scaling: Any
) -> tuple[Record, ...]:
    return (
        one_hot,
        Record("imputation", {"gaussian": gaussian, "donors": donors}),
        Record("scaling", {"width": donors.shape[1], **scaling}),
    )


# The step at [n - 1] takes a record of format n, whose parts have had that step, to format n + 1.
MIGRATIONS: tuple[Callable[[Record], Record], ...] = (_from_format_1,)
