"""Results as text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hbim.core.site import Site
    from hbim.pipeline.running import Run
    from hbim.segmentation.deciding import Labels
    from hbim.segmentation.evaluation import Evaluation
    from hbim.segmentation.scoring import Scores

_FEATURES_SHOWN = 6
_IN_OTHERS = "in others"


def label_lines(labels: Labels) -> Iterator[str]:
    from hbim.taxonomy.points import count_ids

    counts = count_ids(labels.class_ids, labels.taxonomy)
    rows = [
        (f"{i:>5}  {labels.taxonomy.name_of(i)}", f"{n:,}", f"{n / len(labels.class_ids):.1%}")
        for i, n in counts.items()
    ]
    yield from _table(("   id  class", "points", "share"), rows)


def run_lines(run: Run) -> Iterator[str]:
    from hbim.pipeline.running import LAYERS, OUTPUTS

    site = run.site
    yield from class_lines(site)
    if site.settlement:
        sections = len(site.settlement.sections)
        yield f"\nModelled as a settlement of {len(site.buildings):,} buildings and {sections:,} path sections."
        yield "The tolerance does not apply to the buildings' shells, so they are not counted against it."
        yield "Use --kind building for walls, floors and openings throughout, or --detail CODE for some buildings."
    beside = ", ".join([*OUTPUTS[:-1], *(LAYERS if site.settlement else ())])
    yield f"\n{len(site.elements):,} elements. Open {run.folder / 'report.html'}. Beside it: {beside}."


def class_lines(site: Site) -> Iterator[str]:
    from hbim.export.tolerances import compliance_by_class
    from hbim.taxonomy import Taxonomy

    taxonomy, elements = Taxonomy.from_data(site.taxonomy), Counter(element.class_id for element in site.elements)
    compliance, rows = compliance_by_class(site), []
    for class_id in sorted({*site.points, *elements}):  # A door may be found from a hole, with no points.
        points, held = site.points.get(class_id, 0), compliance.get(class_id)
        modelled = points - site.unmodelled_points.get(class_id, 0)
        rows.append(
            (
                taxonomy.name_of(class_id),
                f"{points:,}",
                f"{modelled / points:.0%}" if points else "-",
                _IN_OTHERS if modelled and not elements[class_id] else f"{elements[class_id]:,}",
                *((held.tolerance_text, f"{held.beyond:,} of {held.held:,}") if held else ("-", "-")),
            )
        )
    yield from _table(("class", "points", "modelled", "elements", "tolerance", "beyond it"), rows)
    if any(held.beyond for held in compliance.values()):
        yield "An element is beyond its tolerance when over 5% of its points are."
    if any(row[3] == _IN_OTHERS for row in rows):
        yield f'"{_IN_OTHERS}": no element has this class. Its points lie on others, such as a wall or a shell.'


def evaluation_lines(evaluation: Evaluation) -> Iterator[str]:
    yield from _score_lines("As labelled", evaluation.overall)
    if evaluation.images:
        yield from _score_lines("\nIn the views, before lifting", evaluation.images, "pixels")
    if len(evaluation.tiers) > 1:
        for tier in evaluation.tiers:
            yield from _score_lines(f"\nTier {tier.tier}, predicted routing", tier.predicted_routing)
            if tier.tier > 1:
                scope = "" if evaluation.is_rerouted else " (the points that reached their parent; --model routes all)"
                yield from _score_lines(f"\nTier {tier.tier}, ground-truth routing{scope}", tier.true_routing)
    classes = evaluation.overall.classes
    yield "\nConfusion: points of each true class, by predicted id"
    rows = [(f"{each.id} {each.name}", *map(str, row)) for each, row in zip(classes, evaluation.overall.confusion)]
    yield from _table(("", *(str(each.id) for each in classes)), rows)
    if folds := evaluation.folds:
        yield "\nIoU in each fold"
        ious = [{each.id: each.iou for each in fold.classes} for fold in folds]
        rows = [(each.name, *(_percent(iou.get(each.id)) for iou in ious)) for each in classes]
        yield from _table(
            ("", *map(str, range(1, len(folds) + 1))), [*rows, ("mean", *(_percent(f.miou) for f in folds))]
        )
    if evaluation.untrained:
        yield f"\nScored by a model that had no example of them: {', '.join(evaluation.untrained)}."
    for number, (part, shares) in enumerate(evaluation.importances.items()):
        best = ", ".join(f"{name} {share:.1%}" for name, share in Counter(shares).most_common(_FEATURES_SHOWN))
        yield "\n" * (number == 0) + f"Chief features, {part}: {best}"


def _score_lines(title: str, scores: Scores, unit: str = "points") -> Iterator[str]:
    means = (("mIoU", scores.miou), ("overall accuracy", scores.oa), ("balanced accuracy", scores.balanced_accuracy))
    yield f"{title}: {', '.join(f'{name} {_percent(value)}' for name, value in means)}"
    rows = [(c.name, f"{c.points:,}", *map(_percent, (c.precision, c.recall, c.f1, c.iou))) for c in scores.classes]
    yield from _table(("class", unit, "precision", "recall", "F1", "IoU"), rows)


def _percent(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.1f}"


def _table(head: tuple[str, ...], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(head, *rows)]
    for first, *cells in (head, *rows):
        yield "  ".join([first.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
