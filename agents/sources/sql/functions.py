"""The functions that a query may call: the pure ones that sqlglot knows, and the further ones listed here."""

import re
from collections.abc import Collection
from functools import cache

from sqlglot import Dialect, exp

_PURE_FUNCTIONS = """
    abbrev acosd adddate addtime age all any area asind atand bin bin_to_uuid binary bit_count bm25 bool bool_and
    bool_or box broadcast btrim cardinality ceiling char char_length character_length charset clock_timestamp
    col_description conv convert convert_from convert_to cosd crc32 date date_bin date_format date_part date_subtract
    daterange datetime dayname div elt enum_first enum_last enum_range every export_set family field find_in_set float8
    format format_type from_base64 from_days from_unixtime gcd generate_subscripts get_bit get_byte get_format glob
    grouping hex highlight host if ifnull iif inet6_aton inet6_ntoa inet_aton inet_ntoa insert instr int4 int4range int8
    int8range interval is_ipv4 is_ipv6 is_uuid isempty isfinite isnull json julianday justify_days justify_hours
    justify_interval lcm left length like likelihood likely localtime localtimestamp locate log10 log2 lower_inc
    lower_inf make_date make_interval make_set make_time make_timestamp make_timestamptz makedate maketime masklen
    matchinfo microsecond mid min_scale mod mode monthname natural_sort_key network now num_nonnulls num_nulls numeric
    numnode numrange obj_description oct octet_length offsets ord overlay percentile period_add period_diff
    pg_column_size pg_database_size pg_relation_size pg_size_pretty pg_total_relation_size pg_typeof phraseto_tsquery
    plainto_tsquery point printf quote quote_ident quote_literal quote_nullable random randomblob range_agg range_merge
    right round row row_to_json scale sec_to_time set_masklen setweight sha224 sha256 sha384 sha512 similarity sind
    snippet some soundex st_astext st_distance_sphere statement_timestamp std strcmp strftime string_to_table strip
    strpos subdate substring_index subtime sysdate tand text time time_bucket time_format time_to_sec timediff timeofday
    timestampadd timestamptz timezone to_ascii to_base64 to_hex to_json to_jsonb to_seconds to_tsquery to_tsvector total
    transaction_timestamp trim_array trim_scale trunc truncate ts_headline ts_rank ts_rank_cd tsrange tstzrange typeof
    unaccent unhex unicode unistr unix_timestamp unixepoch unlikely upper_inc upper_inf utc_date uuid_to_bin
    websearch_to_tsquery weekday width_bucket word_similarity xmlagg yearweek zeroblob
"""
_PURE_PREFIXES = re.compile(r"(?:jsonb?|array|regexp|regr)_\w+")
_IMPURE_FUNCTIONS = ("next_value_for", "read_csv", "read_parquet")

# PostgreSQL reads `x.f` as `f(x)` if `x` has no such column. These are its functions that one argument makes harmful.
_CALLABLE_AS_A_COLUMN = re.compile(
    r"pg_\w+|dblink\w*|binary_upgrade_\w+|(?:brin|gin)_\w*(?:summarize|clean)\w+|nextval|current_setting|ts_stat"
    r"|lo_(?:creat|create|import|get|unlink|close|tell|tell64)"
)


def forbidden_name(function: exp.Func, dialect: str, extra: Collection[str]) -> str | None:
    """Return the function's name if it may not be called. A node that is not anonymous is syntax, such as CAST."""
    is_syntax = not isinstance(function, exp.Anonymous | exp.AnonymousAggFunc)
    name = (function.sql_name() if is_syntax else function.name).lower()
    if schema := _schema_of(function):
        return None if f"{schema}.{name}" in extra else f"{schema}.{name}"
    is_known = is_syntax or name in _known(dialect) or _PURE_PREFIXES.fullmatch(name)
    return None if name in extra or (is_known and name not in _IMPURE_FUNCTIONS) else name


@cache
def _known(dialect: str) -> frozenset[str]:
    parser = Dialect.get_or_raise(dialect).parser_class
    return frozenset(name.lower() for name in (*parser.FUNCTIONS, *parser.FUNCTION_PARSERS, *_PURE_FUNCTIONS.split()))


def could_be_a_call(attribute: str) -> bool:
    return bool(_CALLABLE_AS_A_COLUMN.fullmatch(attribute.lower()))


def _schema_of(function: exp.Func) -> str:
    parent, schema = function.parent, ""
    if isinstance(parent, exp.Dot) and parent.expression is function:
        schema = parent.this.sql()
    elif isinstance(parent, exp.Table) and parent.this is function:
        schema = parent.db
    return "" if schema.lower() == "pg_catalog" else schema.lower()
