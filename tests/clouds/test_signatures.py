"""Editors and documentation tools evaluate annotations, which a name imported only for the type checker breaks."""

import inspect

import pytest

from hbim import clouds, taxonomy


@pytest.mark.parametrize("package", [clouds, taxonomy])
def test_every_public_signature_can_be_inspected(package):
    for thing in (getattr(package, name) for name in package.__all__):
        for member in (thing, *(vars(thing).values() if inspect.isclass(thing) else ())):
            function = getattr(member, "fget", None) or getattr(member, "func", member)
            if inspect.isfunction(function):
                inspect.signature(function)
