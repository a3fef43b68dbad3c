import pytest

from nearwise import distributed
from support.docstrings import assert_examples_hold, undocumented_members

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", distributed.__all__)
def test_public_names_have_docstrings_whose_examples_hold(client, name):
    public = getattr(distributed, name)
    assert_examples_hold(public)
    assert undocumented_members(public) == []
