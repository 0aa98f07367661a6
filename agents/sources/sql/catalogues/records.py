"""What a database's catalogue says of its tables, in the same terms for every database."""

from dataclasses import dataclass, field

Name = tuple[str, str]
"""A table's schema and its name."""


@dataclass(kw_only=True)
class Column:
    name: str
    type: str
    nullable: bool = True
    default: str | None = None
    generated: bool = False
    """The database computes it, so a write cannot set it."""
    comment: str | None = None
    labels: list[str] | None = None
    """The labels of its enum or set, also behind a domain or in an array."""
    type_definitions: list[str] = field(default_factory=list)
    """The statements that define its type, if that is the database's own."""


@dataclass(kw_only=True)
class Table:
    schema: str
    name: str
    is_qualified: bool = False
    """A query must name its schema."""
    kind: str = "table"
    comment: str | None = None
    columns: list[Column] = field(default_factory=list)
    primary_key: list[str] = field(default_factory=list)
    references: dict[str, tuple[Name, str]] = field(default_factory=dict)
    """For each column of a foreign key, the table and the column that it refers to."""
    checks: list[str] = field(default_factory=list)

    @property
    def key(self) -> Name:
        return self.schema, self.name

    @property
    def parts(self) -> tuple[str, ...]:
        return self.key if self.is_qualified else (self.name,)

    @property
    def full_name(self) -> str:
        return ".".join(self.parts)
