"""Serving a tree or a SQL rule, which reads raw values rather than preprocessed ones."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from assay.data.problem import Problem
from assay.rules.rule import Rule, Term
from assay.serving.kinds.discrete import DiscretePolicy
from assay.serving.kinds.finite import as_mask
from assay.serving.options import ServingOptions


class Program(nn.Module):
    """Raw columns [F, B] -> int64 [B]: each state's leaf.

    Every step gives float64 [B], in which NaN is null and a condition is 0 or 1. Its three numbers count earlier
    steps or, where it has fewer operands, a column or a range of `constants`.
    """

    steps: list[tuple[str, int, int, int]]

    def __init__(self, term: Term, columns: Sequence[str], codes: Mapping[str, Mapping[str, float]]) -> None:
        super().__init__()
        steps: list[tuple[str, int, int, int]] = []
        constants = [math.nan]

        @functools.cache
        def step(operator: str, first: int, second: int = 0, third: int = 0) -> int:
            steps.append((operator, first, second, third))
            return len(steps) - 1

        def store(values: Sequence[float]) -> int:
            constants.extend(values)
            return len(constants) - len(values)

        @functools.cache
        def compute(term: Term) -> int:
            operator, operands = term.operator, [compute(each) for each in term.operands]
            if operator in ("column", "text"):
                return step("column", columns.index(term.value))
            if not operands:
                return step("constant", 0 if operator == "null" else store([term.value]))
            if operator == "in":
                subject = term.operands[0]
                values = [codes[subject.value][each] if subject.operator == "text" else each for each in term.value]
                return step("in", operands[0], store(values), len(constants))
            if operator == "case":
                pairs = zip(operands[-3::-2], operands[-2::-2], strict=True)
                return functools.reduce(lambda otherwise, pair: step("case", *pair, otherwise), pairs, operands[-1])
            if operator in ("abs", "not", "missing"):
                return step(operator, operands[0])
            return functools.reduce(functools.partial(step, operator), operands)

        self.result, self.steps = compute(term), steps
        self.constants = nn.Buffer(torch.tensor(constants, dtype=torch.float64))

    def forward(self, columns: Tensor) -> Tensor:
        zeros, results = columns.new_zeros([columns.size(1)]), torch.jit.annotate(list[Tensor], [])
        # TorchScript would unroll a `for`, with every operator in each copy, and the file would take a second to load.
        while len(results) < len(self.steps):
            operator, first, second, third = self.steps[len(results)]
            if operator == "column":
                results.append(columns[first])
            elif operator == "constant":
                results.append(zeros + self.constants[first])
            elif operator == "in":
                is_among = (results[first] == self.constants[second:third].unsqueeze(1)).any(0)
                results.append(torch.where(results[first].isnan(), results[first], is_among.double()))
            else:
                results.append(_apply(operator, results[first], results[second], results[third]))
        return results[self.result].long()


def _apply(operator: str, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    if operator == "case":
        return torch.where(a == 1, b, c)
    if operator == "missing":
        return a.isnan().double()
    if operator == "not":
        return 1 - a
    if operator == "and":
        return (a * b).masked_fill((a == 0) | (b == 0), 0.0)
    if operator == "or":
        return (a + b).masked_fill((a == 1) | (b == 1), 1.0)
    if operator in ["<", "<=", ">", ">=", "=", "<>"]:
        return _compare(operator, a, b).double().masked_fill(a.isnan() | b.isnan(), math.nan)
    return _calculate(operator, a, b)


def _compare(operator: str, a: Tensor, b: Tensor) -> Tensor:
    if operator == "<":
        return a < b
    if operator == "<=":
        return a <= b
    if operator == ">":
        return a > b
    if operator == ">=":
        return a >= b
    return a == b if operator == "=" else a != b


def _calculate(operator: str, a: Tensor, b: Tensor) -> Tensor:
    if operator == "+":
        return a + b
    if operator == "-":
        return a - b
    if operator == "*":
        return a * b
    if operator == "/":
        return (a / b).masked_fill(b == 0, math.nan)
    if operator == "abs":
        return a.abs()
    if operator == "coalesce":
        return torch.where(a.isnan(), b, a)
    return torch.where(a.isnan() | (b < a if operator == "least" else b > a), b, a)  # these pass over a null


class RulePolicy(DiscretePolicy):
    """Its likeliest action is always the `rule`'s, so only its exploration keeps out of the logger's gaps."""

    __jit_ignored_attributes__ = ("contract", "rule")  # type: ignore[assignment]

    def __init__(self, rule: Rule, problem: Problem, options: ServingOptions) -> None:
        super().__init__(nn.Identity(), problem, options)
        description, codes = self.contract.description, self.preprocessor.reader.codes
        categories = dict(description.categories)
        for name, texts in rule.texts.items():  # a user's rule may look for one that training had too seldom
            categories[name] = list(dict.fromkeys([*categories[name], *texts]))
            codes[name] |= {text: float(code) for code, text in enumerate(categories[name])}
        read = {term.value for term in rule.term.walk() if term.operator in ("column", "text")}
        ignored = [name for name in description.ignored if name not in read]
        self.contract = replace(self.contract, description=replace(description, categories=categories, ignored=ignored))
        self.rule = rule
        self.program = Program(rule.term, description.columns, codes)
        self.leaf_scores = nn.Buffer(torch.tensor(rule.scores, dtype=torch.float64))
        self.eval()

    def compute(self, columns: Tensor, allowed: Tensor | None = None) -> dict[str, Tensor]:
        scores = self.leaf_scores.index_select(0, self.program(columns))
        if self.unsupported is not None:
            unsupported = self.unsupported(self.preprocessor(columns))
            mask = torch.ones_like(unsupported) if allowed is None else as_mask(allowed, scores)
            best = scores.masked_fill(~mask, -math.inf).argmax(1, keepdim=True)
            return self.head(scores, mask & (~unsupported | (torch.zeros_like(scores).scatter_(1, best, 1.0) > 0)))
        return self.head(scores, allowed)
