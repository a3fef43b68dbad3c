"""What `help` must show for a public class or function."""

import doctest
import functools
import inspect


def assert_examples_hold(public):
    assert public.__doc__
    for example in doctest.DocTestFinder().find(public, globs={public.__name__: public}):
        assert not doctest.DocTestRunner().run(example).failed


def undocumented_members(public):
    """The names of the public methods and properties, inherited ones too, that have no docstring."""
    return [
        name
        for name, member in inspect.getmembers(public)
        if not name.startswith("_")
        and (inspect.isroutine(member) or isinstance(member, property | functools.cached_property))
        and not inspect.getdoc(member)
    ]
