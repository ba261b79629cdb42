"""The manual's rule for the check character, written out here, fits what sidecars issue."""

import string

import pytest

from harness import Pool, released


def is_valid(code: str, alphabet: str) -> bool:
    """The rule as docs/kinds.md gives it. `code` has no prefix."""
    size, total = len(alphabet), 0
    for place, character in enumerate(reversed(code)):
        value = alphabet.index(character)
        if place % 2 == 1:
            value *= 2
            if size % 2 == 0 and value >= size:
                value += 1
        total += value
    return total % size == 0


ALPHABETS = [
    string.digits,
    string.digits + "X",
    "23456789ABCDEFGHJKMNPQRSTUVWXYZ",
    string.digits + string.ascii_uppercase,
    "zyxwvutsrqponmlkjihgfedcb",
]


@pytest.mark.parametrize("is_released", [False, True], ids=["today", released.VERSION])
def test_the_rule_takes_every_issued_code_and_no_other_check_character(
    local_pool: Pool, is_released: bool
) -> None:
    local_pool.program = released.binary() if is_released else None
    settings = {"kind": "code", "check": True, "prefix": "V-"}
    generators = {
        f"g{n}": settings | {"alphabet": alphabet, "length": 7 + n}
        for n, alphabet in enumerate(ALPHABETS)
    }
    local_pool.apply({"machine_ids": "0", "generators": generators})
    sidecar = local_pool.start()
    for name, alphabet in zip(generators, ALPHABETS, strict=True):
        for code in (id_.removeprefix("V-") for id_ in sidecar.ids(name, 200)):
            assert [end for end in alphabet if is_valid(code[:-1] + end, alphabet)] == [code[-1]]
