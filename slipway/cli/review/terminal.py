"""Reviews as text for a terminal."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from slipway.cli.review import folding
from slipway.cli.review.model import Review

_STYLES = {"Destructive": "bold red", "Error": "bold red", "Changes": "bold", "+": "green", "-": "red"}


def _lines(review: Review) -> Iterator[Text]:
    yield Text(f"Stack {review.stack}", "bold")
    yield from (Text(f"  {sentence}") for sentence in review.verdict)
    for heading, items in {"Error": review.errors, **review.lists, "Warnings": review.warnings}.items():
        if items:
            yield Text(f"\n{heading}", _STYLES.get(heading, "bold yellow"))
            yield from (Text(f"  {line}") for item in items for line in item.split("\n"))
    if review.changes:
        yield Text("\nChanges", _STYLES["Changes"])
    for section in folding.sections(review.changes):
        yield Text(f"  {section.title}")
        yield from (Text(f"    {line}", _STYLES.get(line[0], "")) for line in section.lines)


def render(reviews: Sequence[Review]) -> Text:
    return Text("\n\n").join(Text("\n").join(_lines(review)) for review in reviews)
