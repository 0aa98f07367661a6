"""Adds to the listing whatever Qadra newly offers: `python -m tests.release.surface`. It never removes a line."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.release.surface import listing

with TemporaryDirectory() as folder:
    listed, offered = listing.read(), listing.offered(Path(folder))
added = listing.unlisted(listed, offered)
listing.write(listed | set(added))
print(f"Lines added to {listing.PATH.name}: {len(added)}")
if broken := listing.gone(listed, offered) + listing.newly_required(listed, offered):
    sys.exit("\n".join(["These are gone or newly required, which breaks what was released:", *broken]))
