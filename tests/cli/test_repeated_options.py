"""An option that takes one value refuses a second. `test_options.py` shows that the others use all of theirs."""

import pytest

from tests.helpers import commands


@pytest.mark.parametrize("name", commands())
def test_every_option_of_one_value_refuses_a_second(name, run):
    for option in commands()[name].params:
        if option.param_type_name == "option" and not (option.is_flag or option.multiple):
            word = option.opts[0]
            assert f"{word} takes one value" in run(name, word, "1", word, "2", status=2).err


@pytest.mark.parametrize(
    "line",
    [
        "audio loso --c=0.001 --c 1",
        "diary --gap 5 . --quiet --gap=5",
        "audio sweep --seed 2 --net a --net b --seed 8",
    ],
)
def test_the_form_and_place_of_the_second_do_not_matter(line, run):
    assert "takes one value" in run(line, status=2).err


@pytest.mark.parametrize("line", ["diary gone --timezone --gap --gap 5", "vision predict -- --out --out"])
def test_a_value_that_looks_like_an_option_is_no_repeat(line, run):
    assert "does not exist" in run(line, status=1).err


def test_a_flag_may_be_repeated(run):
    assert "folder" in run("cache --json --json").json
