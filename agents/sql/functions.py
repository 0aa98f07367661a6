"""The functions that a query may call: those of sqlglot's that only compute, and these that it does not know."""

import re
from collections.abc import Collection

from sqlglot import exp

_COMPUTING = """
    adddate addtime age all any bin bit_count bool_and bool_or btrim cardinality ceiling char char_length
    character_length clock_timestamp conv convert crc32 date date_bin date_format date_part datetime dayname div elt
    every export_set field find_in_set format from_base64 from_days from_unixtime gcd generate_subscripts get_bit
    get_byte get_format glob grouping hex if ifnull iif inet6_aton inet6_ntoa inet_aton inet_ntoa instr interval
    isfinite isnull julianday justify_days justify_hours justify_interval lcm left length like likelihood likely
    localtime localtimestamp locate log10 log2 make_date make_interval make_set make_time make_timestamp
    make_timestamptz makedate maketime microsecond mid min_scale mod mode monthname now num_nonnulls num_nulls oct
    octet_length ord overlay period_add period_diff pg_size_pretty pg_typeof phraseto_tsquery plainto_tsquery printf
    quote quote_ident quote_literal quote_nullable random right round row row_to_json scale sec_to_time setweight
    sha224 sha256 sha384 sha512 similarity some soundex statement_timestamp std strcmp strftime string_to_table strpos
    subdate substring_index subtime sysdate time time_format time_to_sec timediff timestampadd timezone to_ascii
    to_base64 to_hex to_json to_jsonb to_seconds to_tsquery to_tsvector total transaction_timestamp trim_scale trunc
    truncate ts_headline ts_rank ts_rank_cd typeof unaccent unhex unicode unix_timestamp unixepoch unlikely utc_date
    websearch_to_tsquery weekday width_bucket yearweek
    abbrev bm25 convert_from convert_to daterange family highlight host int4range int8range isempty masklen network
    numrange snippet tsrange tstzrange
"""
_KNOWN = frozenset(_COMPUTING.split())
_FAMILIES = re.compile(r"(?:jsonb?|array|regexp|regr)_\w+")
_REACHING_OUT = (exp.NextValueFor, exp.ReadCSV, exp.ReadParquet)

# PostgreSQL reads `x.f` as `f(x)` if `x` has no such column. These are its functions that one argument makes harmful.
_CALLABLE_AS_A_COLUMN = re.compile(
    r"pg_\w+|dblink\w*|binary_upgrade_\w+|(?:brin|gin)_\w*(?:summarize|clean)\w+|nextval|current_setting|ts_stat"
    r"|lo_(?:creat|create|import|get|unlink|close|tell|tell64)"
)


def unlisted(function: exp.Func, extra: Collection[str]) -> str | None:
    """The function's name, if it may not be called."""
    is_known = not isinstance(function, exp.Anonymous | exp.AnonymousAggFunc)
    name = (function.sql_name() if is_known else function.name).lower()
    if schema := _schema_of(function):
        return None if f"{schema}.{name}" in extra else f"{schema}.{name}"
    if is_known:
        return name if isinstance(function, _REACHING_OUT) else None
    return None if name in _KNOWN or name in extra or _FAMILIES.fullmatch(name) else name


def could_be_a_call(attribute: str) -> bool:
    return bool(_CALLABLE_AS_A_COLUMN.fullmatch(attribute.lower()))


def _schema_of(function: exp.Func) -> str:
    parent, schema = function.parent, ""
    if isinstance(parent, exp.Dot) and parent.expression is function:
        schema = parent.this.sql()
    elif isinstance(parent, exp.Table) and parent.this is function:
        schema = parent.db
    return "" if schema.lower() == "pg_catalog" else schema.lower()
