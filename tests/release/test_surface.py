"""Qadra still offers everything in `surface/listing.txt`, and offers nothing that the listing lacks."""

import pytest

from tests.release.surface import listing


@pytest.fixture(scope="module")
def offered(tmp_path_factory):
    return listing.offered(tmp_path_factory.mktemp("surface"))


def test_nothing_that_was_released_is_gone(offered):
    gone = listing.gone(listing.read(), offered)
    assert not gone, "\n".join(["People rely on these, so bring them back:", *gone])


def test_nothing_that_was_released_requires_more_of_its_caller(offered):
    required = listing.newly_required(listing.read(), offered)
    assert not required, "\n".join(["Earlier callers do not give these, so make them optional:", *required])


def test_everything_that_is_offered_is_listed(offered):
    unlisted = listing.unlisted(listing.read(), offered)
    assert not unlisted, "\n".join(["If these are to stay for good, run `python -m tests.release.surface`:", *unlisted])
