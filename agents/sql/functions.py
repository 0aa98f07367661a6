"""The functions that a query may call: those of sqlglot's that only compute, and these that it does not know."""

import re
from collections.abc import Collection
from functools import cache

from sqlglot import Dialect, exp

_COMPUTING = """
    abbrev adddate addtime age all any bin bin_to_uuid bit_count bm25 bool_and bool_or btrim cardinality ceiling char
    char_length character_length clock_timestamp conv convert convert_from convert_to cosd crc32 date date_bin
    date_format date_part date_subtract daterange datetime dayname div elt every export_set family field find_in_set
    format from_base64 from_days from_unixtime gcd generate_subscripts get_bit get_byte get_format glob grouping hex
    highlight host if ifnull iif inet6_aton inet6_ntoa inet_aton inet_ntoa insert instr int4range int8range interval
    isempty isfinite isnull julianday justify_days justify_hours justify_interval lcm left length like likelihood likely
    localtime localtimestamp locate log10 log2 lower_inc make_date make_interval make_set make_time make_timestamp
    make_timestamptz makedate maketime masklen microsecond mid min_scale mod mode monthname network now num_nonnulls
    num_nulls numrange oct octet_length ord overlay percentile period_add period_diff pg_size_pretty pg_typeof
    phraseto_tsquery plainto_tsquery printf quote quote_ident quote_literal quote_nullable random range_agg right round
    row row_to_json scale sec_to_time setweight sha224 sha256 sha384 sha512 similarity sind snippet some soundex
    statement_timestamp std strcmp strftime string_to_table strpos subdate substring_index subtime sysdate tand time
    time_format time_to_sec timediff timeofday timestampadd timezone to_ascii to_base64 to_hex to_json to_jsonb
    to_seconds to_tsquery to_tsvector total transaction_timestamp trim_scale trunc truncate ts_headline ts_rank
    ts_rank_cd tsrange tstzrange typeof unaccent unhex unicode unix_timestamp unixepoch unlikely upper_inc utc_date
    uuid_to_bin websearch_to_tsquery weekday width_bucket yearweek
"""
_FAMILIES = re.compile(r"(?:jsonb?|array|regexp|regr)_\w+")
_REACHING_OUT = ("next_value_for", "read_csv", "read_parquet")

# PostgreSQL reads `x.f` as `f(x)` if `x` has no such column. These are its functions that one argument makes harmful.
_CALLABLE_AS_A_COLUMN = re.compile(
    r"pg_\w+|dblink\w*|binary_upgrade_\w+|(?:brin|gin)_\w*(?:summarize|clean)\w+|nextval|current_setting|ts_stat"
    r"|lo_(?:creat|create|import|get|unlink|close|tell|tell64)"
)


def unlisted(function: exp.Func, dialect: str, extra: Collection[str]) -> str | None:
    """The function's name, if it may not be called. One that is not anonymous is syntax, such as CAST or CASE."""
    is_syntax = not isinstance(function, exp.Anonymous | exp.AnonymousAggFunc)
    name = (function.sql_name() if is_syntax else function.name).lower()
    if schema := _schema_of(function):
        return None if f"{schema}.{name}" in extra else f"{schema}.{name}"
    is_known = is_syntax or name in _known(dialect) or _FAMILIES.fullmatch(name)
    return None if name in extra or (is_known and name not in _REACHING_OUT) else name


@cache
def _known(dialect: str) -> frozenset[str]:
    parser = Dialect.get_or_raise(dialect).parser_class
    return frozenset(name.lower() for name in (*parser.FUNCTIONS, *parser.FUNCTION_PARSERS, *_COMPUTING.split()))


def could_be_a_call(attribute: str) -> bool:
    return bool(_CALLABLE_AS_A_COLUMN.fullmatch(attribute.lower()))


def _schema_of(function: exp.Func) -> str:
    parent, schema = function.parent, ""
    if isinstance(parent, exp.Dot) and parent.expression is function:
        schema = parent.this.sql()
    elif isinstance(parent, exp.Table) and parent.this is function:
        schema = parent.db
    return "" if schema.lower() == "pg_catalog" else schema.lower()
