"""SyntaxGym's test suites (Gauthier et al., 2020) as a grid of prompts and a grid of outputs.

A suite has items, and an item has a sentence for each condition, cut into numbered regions. Its
predictions compare the *critical* regions of some conditions. Those regions are the outputs, and
the regions before them are the prompt. A region that differs among the conditions is a factor,
whose values are named by what the first item has there.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import polars as pl

from syntope_core.embeddings.cells.grid import Items, Layout
from syntope_core.embeddings.cells.stimuli import Listed
from syntope_core.errors import InputError
from syntope_core.models.request import Span

_REGION = r"\(\s*(\d+|\*)\s*;\s*%([^%]+)%\s*\)"
_COMPARISON = re.compile(rf"(?:^|[\[(&])\s*{_REGION}\s*([<>])\s*{_REGION}\s*(?=$|[\])&])")


def is_suite(document: Any) -> bool:
    return isinstance(document, dict) and {"region_meta", "items"} <= document.keys()


@dataclass(frozen=True)
class _Factor:
    """Some regions that change together."""

    name: str
    regions: list[int]
    value_of_condition: dict[str, str]

    @property
    def condition_of_value(self) -> dict[str, str]:
        """For each value, the first condition that has it."""
        first: dict[str, str] = {}
        for condition, value in self.value_of_condition.items():
            first.setdefault(value, condition)
        return first


@dataclass(frozen=True)
class Suite:
    """A test suite, as its JSON file gives it."""

    origin: str
    region_names: dict[int, str]
    sentences: dict[str, dict[str, dict[int, str]]]  # by item, condition and region
    formulas: list[str]

    @classmethod
    def from_document(cls, document: Any, origin: str) -> Self:
        try:
            names = {int(number): str(name) for number, name in document["region_meta"].items()}
            sentences = {
                str(item["item_number"]): {
                    str(condition["condition_name"]): dict.fromkeys(names, "")
                    | {int(r["region_number"]): r["content"].strip() for r in condition["regions"]}
                    for condition in item["conditions"]
                }
                for item in document["items"]
            }
            predictions = document.get("predictions", [])
            formulas = [p if isinstance(p, str) else p.get("formula", "") for p in predictions]
        except (KeyError, TypeError, ValueError, AttributeError):
            raise InputError(
                f"{origin} is not a SyntaxGym suite, which has region_meta, and items with an "
                "item_number and conditions, each with a condition_name and regions"
            ) from None
        if not sentences or len(sentences) < len(document["items"]):
            raise InputError(f"{origin}: a suite needs items, each with its own item_number")
        suite = cls(origin, dict(sorted(names.items())), sentences, formulas)
        for item, conditions in sentences.items():
            if odd := conditions.keys() ^ suite._conditions:
                raise InputError(f"{origin}: only one of the first item and {item} has {min(odd)}")
        return suite

    def prompts(self, region: int | None, cross: bool) -> Listed:
        """The regions before the critical ones. With `cross`, in every combination."""
        critical = self._critical(region)
        regions = [number for number in self.region_names if number < critical[0]]
        factors = self._factors(regions, cross)
        if not factors:
            raise InputError(
                f"{self.origin}: no region before {critical[0]} ever changes; name a later one "
                "to predict, with --region"
            )
        log = [
            f"{self.origin}: the regions {factor.name.replace('+', ' and ')} always change "
            "together, so they are one factor; to part them, add --cross"
            for factor in factors
            if len(factor.regions) > 1
        ]
        prompts = self._cells(regions, factors, cross, log)
        return replace(prompts, expected=self._expected(factors, critical))

    def outputs(self, region: int | None) -> Listed:
        """The critical regions, as one factor."""
        regions = self._critical(region)
        factor = self._factor(regions)
        values = factor.condition_of_value
        if len(values) < 2 or "(none)" in values:
            raise InputError(
                f"{self.origin}: the region {factor.name} is the same in all conditions, or empty "
                "in some, and a softmax needs two texts to choose between; name another with "
                "--region, or give a grid of outputs"
            )
        return self._cells(regions, [factor], cross=False, log=[])

    @property
    def _conditions(self) -> list[str]:
        return list(next(iter(self.sentences.values())))

    def _critical(self, region: int | None) -> list[int]:
        """The given region, or else all from the first to the last that the predictions name."""
        named = [number for text in self.formulas for number, _ in re.findall(_REGION, text)]
        if region is None and (not named or "*" in named):
            raise InputError(f"{self.origin}: name the region to predict, with --region")
        numbers = list(map(int, named)) if region is None else [region]
        if not self.region_names.keys() >= {*numbers}:
            raise InputError(
                f"{self.origin} has no region {min({*numbers} - {*self.region_names})}"
            )
        return [number for number in self.region_names if min(numbers) <= number <= max(numbers)]

    def _factor(self, regions: list[int]) -> _Factor:
        """Two conditions have the same value if most items have the same words there in both."""
        items = list(self.sentences.values())

        def agree(a: str, b: str) -> bool:
            n_same = sum(all(item[a][r] == item[b][r] for r in regions) for item in items)
            return 2 * n_same > len(items)

        values: dict[str, str] = {}
        for condition in self._conditions:
            like = next((other for other in values if agree(condition, other)), None)
            words = "+".join(filter(None, (items[0][condition][r] for r in regions))) or "(none)"
            is_taken = words in values.values()
            values[condition] = values[like] if like else condition if is_taken else words
        names = [re.sub(r"[:(),]", " ", self.region_names[r]).strip() or str(r) for r in regions]
        return _Factor("+".join(names), regions, values)

    def _factors(self, regions: list[int], cross: bool) -> list[_Factor]:
        """A factor for each region that changes, or without `cross`, for all that change alike."""
        alike: dict[Any, list[int]] = defaultdict(list)
        for region in regions:
            values = list(self._factor([region]).value_of_condition.values())
            if len({*values}) > 1:
                alike[region if cross else tuple(map(values.index, values))].append(region)
        factors = list(map(self._factor, alike.values()))
        if len({factor.name for factor in factors}) < len(factors):
            raise InputError(f"{self.origin}: two regions that change have the same name")
        return factors

    def _cells(
        self, regions: list[int], factors: list[_Factor], cross: bool, log: Sequence[str]
    ) -> Listed:
        """Each item's text for each cell. A cell that is a condition has that condition's text."""
        condition_of_cell: dict[tuple[str, ...], str] = {}
        for condition in self._conditions:
            cell = tuple(factor.value_of_condition[condition] for factor in factors)
            condition_of_cell.setdefault(cell, condition)
        every_cell = product(*(factor.condition_of_value for factor in factors))
        rows, texts = [], []
        spans: dict[str, list[Span]] = defaultdict(list)
        for (item, sentences), cell in product(
            self.sentences.items(), every_cell if cross else condition_of_cell
        ):
            words = dict(sentences[condition_of_cell.get(cell, self._conditions[0])])
            if cell not in condition_of_cell:
                for factor, value in zip(factors, cell, strict=True):
                    source = sentences[factor.condition_of_value[value]]
                    words |= {region: source[region] for region in factor.regions}
            text, span_of_region = _joined({region: words[region] for region in regions})
            rows.append((item, *cell))
            texts.append(text)
            for factor in factors:
                if len(factor.regions) == 1:
                    spans[factor.name].append(span_of_region[factor.regions[0]])
        items, *columns = zip(*rows, strict=True)
        table = pl.DataFrame({f.name: column for f, column in zip(factors, columns, strict=True)})
        layout = Layout.from_table(table, self.origin, Items.from_values(pl.Series(items)))
        cells = Listed(layout, "text", texts, tuple(log), dict(spans))
        return cells.without_empty_texts(self.origin)

    def _expected(self, factors: list[_Factor], critical: list[int]) -> dict[str, str]:
        """The output that the predictions call likelier after each value of an only factor."""
        if len(factors) > 1:
            return {}
        prompt_of, output_of = (f.value_of_condition for f in (*factors, self._factor(critical)))
        expected = {}
        for _, a, sign, _, b in (c for text in self.formulas for c in _COMPARISON.findall(text)):
            if a in prompt_of and prompt_of[a] == prompt_of.get(b):
                expected[prompt_of[a]] = output_of[a if sign == "<" else b]  # less surprising
        return expected


def _joined(words: dict[int, str]) -> tuple[str, dict[int, Span]]:
    """Some regions as one text, with no space before punctuation, and where each region lies."""
    text, spans = "", {}
    for region, content in words.items():
        if text and content and content[0] not in ",.;:?!":
            text += " "
        spans[region] = (len(text), len(text) + len(content))
        text += content
    return text, spans
