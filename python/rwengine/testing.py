"""Runs the `test` blocks of rule files under pytest."""

from collections.abc import Callable

import pytest

from ._model import PathLike
from ._rules import Rules, RuleTest


def rule_tests(rules: Rules | PathLike) -> Callable[[RuleTest], None]:
    """One pytest case for each block. In a test file: `test_rules = rule_tests("my_rules")`."""
    tests = (rules if isinstance(rules, Rules) else Rules.load(rules)).tests()

    def run(block: RuleTest) -> None:
        if failures := block.run().failures:
            pytest.fail("\n".join(failures), pytrace=False)

    return pytest.mark.parametrize("block", tests, ids=[test.name for test in tests])(run)
