"""The checked-in data that released code wrote: one folder for each format version, and in it one for each database.

| File | Holds |
|---|---|
| `database.sql` | the database |
| `home/` | the rest of QADRA_HOME: the secret key and the uploaded files |
| `flow.json` | a flow file that the release exported |
| `names.json` | the ids, tokens and secrets by which the tests find things again; all are made up for the tests |
| `replies.jsonl` | what the release's API replied about each thing, and to whom |
"""

import json
from pathlib import Path

# To add a format version, add its released commit here and run `python -m tests.release.record`.
RELEASES = {
    "1": "e5f818d86483f018913c57599c7b006e21f8eafb",
}


class Recording:
    def __init__(self, version, database_name):
        self.folder = Path(__file__).parent / version / database_name
        self.home, self.flow_file = self.folder / "home", self.folder / "flow.json"

    def write(self, *, sql, flow, names, replies):
        self._write("database.sql", sql)
        self._write(self.flow_file.name, json.dumps(flow, indent=2) + "\n")
        self._write("names.json", json.dumps(names, indent=2) + "\n")
        self._write("replies.jsonl", "".join(json.dumps(reply) + "\n" for reply in replies))

    def sql(self):
        return self._read("database.sql")

    def names(self):
        return json.loads(self._read("names.json"))

    def replies(self):
        return [json.loads(line) for line in self._read("replies.jsonl").splitlines()]

    def _write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")

    def _read(self, name):
        return (self.folder / name).read_text(encoding="utf-8")
