"""Each database's own indexes of passages.

They have no foreign keys, and triggers delete from them. On SQLite a migration that rebuilds `knowledge_passages`
drops its triggers, and must make them again.
"""

from typing import Any

from django.db import migrations

from knowledge.index import hnsw

SQLITE = [
    """CREATE VIRTUAL TABLE knowledge_words USING fts5(
        terms, audience_id, content=knowledge_passages, content_rowid=id, tokenize="ascii tokenchars '.+#'"
    )""",
    """CREATE TRIGGER knowledge_learn_words AFTER INSERT ON knowledge_passages BEGIN
        INSERT INTO knowledge_words (rowid, terms, audience_id) VALUES (new.id, new.terms, new.audience_id);
    END""",
    """CREATE TRIGGER knowledge_forget_words AFTER DELETE ON knowledge_passages BEGIN
        INSERT INTO knowledge_words (knowledge_words, rowid, terms, audience_id)
        VALUES ('delete', old.id, old.terms, old.audience_id);
    END""",
]
POSTGRESQL = [
    # Ranking reads every matching row's words, so they stay in the row and uncompressed.
    """CREATE TABLE knowledge_words (
        passage_id bigint PRIMARY KEY, audience_id bigint NOT NULL, words tsvector NOT NULL
    ) WITH (toast_tuple_target = 8160)""",
    "CREATE INDEX ON knowledge_words USING gin (words) WITH (gin_pending_list_limit = 512)",
    "CREATE INDEX ON knowledge_words (audience_id)",
    """CREATE FUNCTION knowledge_forget_words() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        DELETE FROM knowledge_words WHERE passage_id = OLD.id; RETURN NULL;
    END $$""",
    """CREATE TRIGGER forget_words AFTER DELETE ON knowledge_passages
        FOR EACH ROW EXECUTE FUNCTION knowledge_forget_words()""",
]
UNDO = {
    "sqlite": ["DROP TRIGGER knowledge_learn_words", "DROP TRIGGER knowledge_forget_words"],
    "postgresql": [
        "DROP FUNCTION IF EXISTS knowledge_forget_words, knowledge_forget_neighbours CASCADE",
        "DROP TABLE IF EXISTS knowledge_neighbours",
    ],
}


def create(apps: Any, editor: Any) -> None:
    for statement in SQLITE if editor.connection.vendor == "sqlite" else POSTGRESQL:
        editor.execute(statement, None)
    hnsw.install()


def drop(apps: Any, editor: Any) -> None:
    for statement in (*UNDO[editor.connection.vendor], "DROP TABLE knowledge_words"):
        editor.execute(statement, None)


class Migration(migrations.Migration):
    dependencies = [("knowledge", "0001_initial")]
    operations = [migrations.RunPython(create, drop)]
