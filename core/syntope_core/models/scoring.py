"""The log-probability that a language model gives to outputs of any number of tokens.

Outputs that start alike are run as one text, and so are all outputs of one token. A causal model
then also shares the prompt among its texts (`prefixes`).
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Bools, Floats, Int64s, offsets_of, ranges_of
from syntope_core.errors import InputError, excerpt
from syntope_core.models.editing import EditedModel
from syntope_core.models.extraction import run_in_batches, span_error
from syntope_core.models.families.language_model import EncoderDecoder, LanguageModel
from syntope_core.models.request import Batch, Edits, Outputs
from syntope_core.models.shortcuts import States
from syntope_core.models.tokens import PaddedBatch, TokenisedTexts

_STEPS_AT_ONCE = 256  # each has a logit for every token of the vocabulary


class _Branch(NamedTuple):
    """Some tokens to run after a prompt, and what to read from that run.

    A *step* is a place whose next token is predicted, and a *target* is one token of one output.
    """

    tokens: tuple[int, ...]
    steps: list[int]  # how many of the tokens come before each
    targets: Int64s  # [targets, 3]: the step's number, the token and the output


@torch.inference_mode()
def score(
    model: LanguageModel, prompts: Batch, outputs: Sequence[Outputs], layers: Sequence[int]
) -> list[Floats]:
    """For each prompt, the log-probabilities (layers, its outputs). Early layers are a lens."""
    texts = model.tokenise(prompts.items)
    ids = [_prompt(model, texts, row, prompts, own)[0] for row, own in enumerate(outputs)]
    states = partial(model.states, softmax=False)
    return _scores(model, ids, outputs, layers, states)


@torch.inference_mode()
def score_edited(
    model: LanguageModel, prompts: Batch, outputs: Sequence[Outputs], edits: Edits
) -> list[Floats]:
    """For each prompt, the log-probabilities (1 + edits, its outputs), first with no edit.

    An edit is added at the tokens of the prompt's span if it has one, and else at its last token.
    """
    texts = model.tokenise(prompts.items)
    edited = EditedModel(model, edits)
    copies: list[Int64s] = []
    outputs_of_copy: list[Outputs] = []
    copy_of_edit = np.zeros((len(outputs), 1 + len(edits.layers)), np.int64)
    for row, own in enumerate(outputs):
        ids, is_edited = _prompt(model, texts, row, prompts, own)
        changes = np.flatnonzero(edits.vectors[:, row].any(axis=1))  # the others are the original
        copy_of_edit[row] = len(copies)
        copy_of_edit[row, 1 + changes] += 1 + np.arange(len(changes))
        copies += [ids, *(edited.marked(ids, is_edited, edit, row) for edit in changes.tolist())]
        outputs_of_copy += [own] * (1 + len(changes))
    found = _scores(model, copies, outputs_of_copy, [model.last_layer], edited.states)
    return [np.concatenate([found[copy] for copy in own]) for own in copy_of_edit]


def _prompt(
    model: LanguageModel, texts: TokenisedTexts, row: int, prompts: Batch, outputs: Outputs
) -> tuple[Int64s, Bools]:
    """A prompt's tokens, and which of them an edit is added at."""
    own = slice(*texts.offsets[row : row + 2])
    ids, (starts, ends) = texts.ids[own], texts.characters[own].T
    if isinstance(model, EncoderDecoder):
        return ids, np.zeros(len(ids), bool)
    length = int(np.flatnonzero(ends)[-1]) + 1  # without any token that was added at the end
    if length + max(map(len, outputs)) - 1 > model.longest:
        raise InputError(
            f"{excerpt(prompts.items[row])} and its longest output are over the model's "
            f"{model.longest:,} tokens"
        )
    if prompts.spans is None:
        return ids[:length], np.arange(length) == length - 1
    start, end = prompts.spans[row]
    is_inside = ((starts < end) & (ends > start))[:length]
    if not is_inside.any():
        raise span_error(prompts.items[row])
    return ids[:length], is_inside


@lru_cache(maxsize=1024)
def _branches(outputs: Outputs) -> list[_Branch]:
    """The fewest runs that predict every token of every output once. The longest comes first."""
    after_prefix = defaultdict(list)
    for output, tokens in enumerate(outputs):
        for length, token in enumerate(tokens):
            after_prefix[tokens[:length]].append((token, output))
    branches = []
    for prefix in sorted(after_prefix, key=len, reverse=True):
        if steps := [n for n in range(len(prefix) + 1) if prefix[:n] in after_prefix]:
            targets = [
                (number, *target)
                for number, length in enumerate(steps)
                for target in after_prefix.pop(prefix[:length])
            ]
            branches.append(_Branch(prefix, steps, np.array(targets)))
    return branches


def _scores(
    model: LanguageModel,
    prompts: Sequence[Int64s],
    outputs: Sequence[Outputs],
    layers: Sequence[int],
    causal_states: Callable[[PaddedBatch, Sequence[int]], States],
) -> list[Floats]:
    """For each prompt, (layers, its outputs): the sum of each output's log-probabilities."""
    runs = [(row, branch) for row, own in enumerate(outputs) for branch in _branches(own)]
    # A prompt's runs all count as its longest, so that they stay in one batch.
    lengths = np.array([len(prompts[row]) + max(map(len, outputs[row])) - 1 for row, _ in runs])
    first_output = offsets_of(np.array(list(map(len, outputs))))

    def run_batch(numbers: Int64s) -> tuple[Int64s, Floats]:
        rows, branches = zip(*(runs[number] for number in numbers), strict=True)
        given = [prompts[row] for row in rows]
        if isinstance(model, EncoderDecoder):
            states = model.decoder_states(given, [branch.tokens for branch in branches], layers)
            starts = [0] * len(rows)
        else:
            texts = [[*ids, *branch.tokens] for ids, branch in zip(given, branches, strict=True)]
            batch = model.pad(TokenisedTexts.from_ids(texts), np.arange(len(texts)))
            states = causal_states(batch, layers)
            starts = [len(ids) - 1 for ids in given]
        steps = [(n, starts[n] + step) for n, b in enumerate(branches) for step in b.steps]
        first_step = offsets_of(np.array([len(branch.steps) for branch in branches]))
        targets = np.concatenate(
            [b.targets + np.array([first_step[n], 0, first_output[rows[n]]])
             for n, b in enumerate(branches)]
        )  # fmt: skip
        at = tuple(torch.tensor(steps, device=model.device).T)
        found = [
            _log_probabilities(model, state[at], layer, targets)
            for state, layer in zip(states, layers, strict=True)
        ]
        return targets[:, 2], model.require_finite(torch.stack(found, 1)).double().cpu().numpy()

    sums = np.zeros((first_output[-1], len(layers)))
    for _, (of_target, found) in run_in_batches(model, lengths, run_batch):
        np.add.at(sums, of_target, found)
    return list(map(_exclusive, np.split(sums.T, first_output[1:-1], axis=1), outputs))


def _exclusive(scores: Floats, outputs: Outputs) -> Floats:
    """Take from each output's probability that of the other outputs that begin with its tokens.

    Otherwise "swim" would include "swim" + "s", and could never be the less likely of the two.
    """
    exclusive = scores.copy()
    for shorter, longer in _extensions(outputs).items():
        share = np.exp(scores[:, longer] - scores[:, [shorter]]).sum(axis=1)
        exclusive[:, shorter] += np.log((1 - share).clip(np.finfo(np.float32).eps))
    return exclusive


@lru_cache(maxsize=1024)
def _extensions(outputs: Outputs) -> dict[int, list[int]]:
    """For each output that is the start of others, those of them with no output in between."""
    number_of = {tokens: number for number, tokens in enumerate(outputs)}
    longer = defaultdict(list)
    for tokens, number in number_of.items():
        starts = [tokens[:length] for length in range(len(tokens)) if tokens[:length] in number_of]
        if starts:
            longer[starts[-1]].append(number)
    return {number: longer[tokens] for number, tokens in enumerate(outputs) if tokens in longer}


def _log_probabilities(model: LanguageModel, steps: Tensor, layer: int, targets: Int64s) -> Tensor:
    """(targets,), from the states (steps, d) that predict them. Targets are in order of step."""
    found = []
    for some in ranges_of(len(steps), _STEPS_AT_ONCE):
        logits = model.next_token_logits(steps[some.start : some.stop], layer)
        own = targets[slice(*np.searchsorted(targets[:, 0], [some.start, some.stop]))]
        step, token = torch.tensor(own[:, :2] - [some.start, 0], device=logits.device).T
        found.append(logits[step, token] - logits.logsumexp(1)[step])
    return torch.cat(found)
