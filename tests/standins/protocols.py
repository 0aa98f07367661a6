"""The providers' streams, errors and rules for schemas, as their documents and their SDKs' types give them."""

import json
import re
import struct
import zlib
from dataclasses import dataclass
from uuid import uuid4

from tests.standins.base import Reply

INPUT_TOKENS, OUTPUT_TOKENS = 11, 7
THOUGHT, SIGNATURE = "A tool will tell me…", "EqQBCkYIBRgCKkD+c2lnbmVk/w=="
REFUSAL = "I cannot help with that."


@dataclass
class Ends:
    """Text or tool calls, and how the stream ends: `stop`, `length`, `filter`, `refusal`, or None for not at all."""

    content: str | list
    reason: str | None = "stop"

    @property
    def words(self):
        return re.findall(r"\s*\S+\s*", self.content) if isinstance(self.content, str) else []

    @property
    def calls(self):
        return self.content if isinstance(self.content, list) else []

    def named(self, **names):
        """The provider's word for the ending."""
        return names["calls" if self.calls and self.reason == "stop" else self.reason]


@dataclass
class Fails:
    status: int
    message: str = "Something went wrong."
    retry_after: int | None = None

    @property
    def headers(self):
        return {} if self.retry_after is None else {"Retry-After": str(self.retry_after)}


def sse(data, event=None):
    return (
        f"event: {event}\n" * bool(event) + f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
    ).encode()


def typed(kind, **data):
    return sse({"type": kind, **data}, kind)


def parts_of(schema):
    """A schema and all the schemas in it."""
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    for part in [*inner, *([schema["items"]] if "items" in schema else [])]:
        yield from parts_of(part)


def broken_tool_rules(schemas):
    for schema in schemas:
        if schema.get("type") != "object" or schema.keys() & {"anyOf", "oneOf", "allOf"}:
            yield "a tool's schema must be an object, with no oneOf, allOf or anyOf at the top level"


def broken_strict_rules(schema):
    for part in parts_of(schema):
        if not part.keys() & {"type", "anyOf", "enum", "const", "$ref"}:
            yield "every schema needs a type"
        if part.get("type") == "object" and part.get("additionalProperties") is not False:
            yield "additionalProperties must be false"


class Chat:
    """OpenAI's Chat Completions, which Azure, OpenRouter, vLLM and Ollama also speak."""

    content_type = "text/event-stream"

    def output_schema(self, asked):
        return asked.get("response_format", {}).get("json_schema", {}).get("schema")

    def tool_schemas(self, asked):
        return [tool["function"]["parameters"] for tool in asked.get("tools", ())]

    def is_strict(self, asked):
        return asked["response_format"]["json_schema"].get("strict")

    def broken_rules(self, asked):
        yield from broken_tool_rules(self.tool_schemas(asked))
        if (schema := self.output_schema(asked)) and self.is_strict(asked):
            yield from broken_strict_rules(schema)

    def error(self, fails):
        kind = {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(fails.status)
        error = {"message": fails.message, "type": "invalid_request_error", "param": None, "code": kind}
        return Reply({"error": error}, fails.status, fails.headers)

    def frames(self, reply):
        def chunk(choices, **more):
            head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "stand-in"}
            return sse({**head, "provider": "stand-in", "choices": choices, **more})

        functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in reply.calls]
        calls = [{"index": n, "id": uuid4().hex, "type": "function", "function": f} for n, f in enumerate(functions)]
        deltas = [{"tool_calls": calls}] if calls else [{"content": word} for word in reply.words]
        for delta in (
            {"role": "assistant", "content": ""},
            *deltas,
            *[{"refusal": REFUSAL}] * (reply.reason == "refusal"),
        ):
            yield chunk([{"index": 0, "delta": delta, "finish_reason": None}])
        if reply.reason:
            reason = reply.named(
                stop="stop", calls="tool_calls", length="length", filter="content_filter", refusal="stop"
            )
            yield chunk([{"index": 0, "delta": {}, "finish_reason": reason}])
            usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
            yield chunk([], usage={**usage, "total_tokens": sum(usage.values())})
            yield sse("[DONE]")


class Responses(Chat):
    """OpenAI's Responses."""

    def output_schema(self, asked):
        return asked.get("text", {}).get("format", {}).get("schema")

    def tool_schemas(self, asked):
        return [tool["parameters"] for tool in asked.get("tools", ())]

    def is_strict(self, asked):
        return asked["text"]["format"].get("strict")

    def frames(self, reply):
        for number, (kind, data) in enumerate(self._events(reply)):
            yield typed(f"response.{kind}", sequence_number=number, **data)

    def _events(self, reply):
        response = {"id": "resp_1", "object": "response", "created_at": 1, "model": "stand-in", "output": []}
        yield "created", {"response": {**response, "status": "in_progress"}}
        items, where = [], {"item_id": "msg_1", "output_index": 0, "content_index": 0}
        if not reply.calls:
            message = {"id": "msg_1", "type": "message", "role": "assistant", "status": "in_progress", "content": []}
            yield "output_item.added", {"output_index": 0, "item": message}
            yield from (("output_text.delta", {**where, "delta": word, "logprobs": []}) for word in reply.words)
            if reply.reason == "refusal":
                yield "refusal.delta", {**where, "delta": REFUSAL}
                yield "refusal.done", {**where, "refusal": REFUSAL}
            items = [
                {
                    **message,
                    "status": "completed",
                    "content": [{"type": "output_text", "text": reply.content, "annotations": []}],
                }
            ]
        for index, (name, arguments) in enumerate(reply.calls):
            call = {"id": f"fc_{uuid4().hex}", "type": "function_call", "call_id": f"call_{uuid4().hex}", "name": name}
            items.append({**call, "arguments": json.dumps(arguments), "status": "completed"})
            yield "output_item.added", {"output_index": index, "item": {**call, "arguments": ""}}
            yield (
                "function_call_arguments.delta",
                {"item_id": call["id"], "output_index": index, "delta": json.dumps(arguments)},
            )
        if reply.reason:
            yield from (("output_item.done", {"output_index": index, "item": item}) for index, item in enumerate(items))
            why = {"length": "max_output_tokens", "filter": "content_filter"}.get(reply.reason)
            usage = {
                "input_tokens": INPUT_TOKENS,
                "output_tokens": OUTPUT_TOKENS,
                "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            }
            usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
            status = "incomplete" if why else "completed"
            ending = {"status": status, "output": items, "usage": usage, "incomplete_details": why and {"reason": why}}
            yield status, {"response": response | ending}


class Messages:
    """Anthropic's Messages. It thinks before tool calls."""

    content_type = "text/event-stream"
    MAX_UNIONS = 16

    def output_schema(self, asked):
        return asked.get("output_config", {}).get("format", {}).get("schema")

    def tool_schemas(self, asked):
        return [tool["input_schema"] for tool in asked.get("tools", ())]

    def broken_rules(self, asked):
        yield from broken_tool_rules(self.tool_schemas(asked))
        if schema := self.output_schema(asked):
            yield from broken_strict_rules(schema)
            if sum("anyOf" in part for part in parts_of(schema)) > self.MAX_UNIONS:
                yield "too many parameters with union types"

    def error(self, fails):
        kinds = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
        error = {"type": kinds.get(fails.status, "invalid_request_error"), "message": fails.message}
        return Reply({"type": "error", "error": error}, fails.status, fails.headers)

    def frames(self, reply):
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "stand-in", "content": []}
        yield typed("message_start", message={**message, "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1}})
        for index, (block, deltas) in enumerate(self._blocks(reply)):
            yield typed("content_block_start", index=index, content_block=block)
            yield from (typed("content_block_delta", index=index, delta=delta) for delta in deltas)
            yield typed("content_block_stop", index=index)
        if reply.reason:
            reason = reply.named(
                stop="end_turn", calls="tool_use", length="max_tokens", filter="refusal", refusal="refusal"
            )
            yield typed("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": OUTPUT_TOKENS})
            yield typed("message_stop")

    def _blocks(self, reply):
        if not reply.calls:
            yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": word} for word in reply.words]
            return
        thought = [{"type": "thinking_delta", "thinking": THOUGHT}, {"type": "signature_delta", "signature": SIGNATURE}]
        yield {"type": "thinking", "thinking": "", "signature": ""}, thought
        for name, arguments in reply.calls:
            block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": name, "input": {}}
            yield block, [{"type": "input_json_delta", "partial_json": json.dumps(arguments)}]


class Gemini:
    """Google's streamGenerateContent."""

    content_type = "text/event-stream"

    def output_schema(self, asked):
        return asked.get("generationConfig", {}).get("responseJsonSchema")

    def tool_schemas(self, asked):
        declared = (each for tool in asked.get("tools", ()) for each in tool["functionDeclarations"])
        return [each.get("parametersJsonSchema") or each["parameters_json_schema"] for each in declared]

    def broken_rules(self, asked):
        if self.output_schema(asked) and asked["generationConfig"].get("responseMimeType") != "application/json":
            yield "a response schema needs the MIME type application/json"
        yield from ("parameters must be an object" for schema in self.tool_schemas(asked) if schema["type"] != "object")

    def error(self, fails):
        """It gives the time to wait in the body."""
        status = {401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED"}.get(fails.status, "INVALID_ARGUMENT")
        wait = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{fails.retry_after}s"}
        details = [] if fails.retry_after is None else [wait]
        return Reply(
            {"error": {"code": fails.status, "message": fails.message, "status": status, "details": details}},
            fails.status,
        )

    def frames(self, reply):
        def chunk(parts, **ending):
            usage = {
                "promptTokenCount": INPUT_TOKENS,
                "candidatesTokenCount": OUTPUT_TOKENS,
                "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
            }
            candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **ending}
            return sse({"candidates": [candidate], "usageMetadata": usage, "modelVersion": "stand-in"})

        yield from (chunk([{"text": word}]) for word in reply.words)
        for name, arguments in reply.calls:
            yield chunk([{"functionCall": {"name": name, "args": arguments}, "thoughtSignature": SIGNATURE}])
        if reply.reason:
            reason = reply.named(
                stop="STOP", calls="STOP", length="MAX_TOKENS", filter="SAFETY", refusal="PROHIBITED_CONTENT"
            )
            yield chunk([{"text": ""}], finishReason=reason)


class Converse(Messages):
    """Bedrock's ConverseStream, in AWS's binary event stream. Claude's rules for schemas hold here too."""

    content_type = "application/vnd.amazon.eventstream"

    def output_schema(self, asked):
        structure = asked.get("outputConfig", {}).get("textFormat", {}).get("structure")
        return structure and json.loads(structure["jsonSchema"]["schema"])

    def tool_schemas(self, asked):
        return [tool["toolSpec"]["inputSchema"]["json"] for tool in asked.get("toolConfig", {}).get("tools", ())]

    def error(self, fails):
        kind = {401: "UnrecognizedClientException", 429: "ThrottlingException"}.get(fails.status, "ValidationException")
        return Reply({"message": fails.message}, fails.status, {"x-amzn-ErrorType": kind, **fails.headers})

    def frames(self, reply):
        yield self._frame("messageStart", role="assistant")
        yield from (self._frame("contentBlockDelta", contentBlockIndex=0, delta={"text": word}) for word in reply.words)
        for index, (name, arguments) in enumerate(reply.calls):
            yield self._frame(
                "contentBlockStart",
                contentBlockIndex=index,
                start={"toolUse": {"toolUseId": uuid4().hex, "name": name}},
            )
            yield self._frame(
                "contentBlockDelta", contentBlockIndex=index, delta={"toolUse": {"input": json.dumps(arguments)}}
            )
            yield self._frame("contentBlockStop", contentBlockIndex=index)
        if reply.reason:
            names = {"length": "max_tokens", "filter": "content_filtered", "refusal": "guardrail_intervened"}
            yield self._frame("messageStop", stopReason=reply.named(stop="end_turn", calls="tool_use", **names))
            usage = {
                "inputTokens": INPUT_TOKENS,
                "outputTokens": OUTPUT_TOKENS,
                "totalTokens": INPUT_TOKENS + OUTPUT_TOKENS,
            }
            yield self._frame("metadata", usage=usage, metrics={"latencyMs": 1})

    def _frame(self, kind, **data):
        named = {b":event-type": kind.encode(), b":content-type": b"application/json", b":message-type": b"event"}
        headers = b"".join(
            bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value for name, value in named.items()
        )
        payload = json.dumps(data).encode()
        prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
        return message + struct.pack(">I", zlib.crc32(message))


_BY_ROUTE = {
    "/chat/completions": Chat(),
    "/responses": Responses(),
    "/v1/messages": Messages(),
    ":streamGenerateContent": Gemini(),
    "/converse-stream": Converse(),
}


def of(path):
    return next((protocol for route, protocol in _BY_ROUTE.items() if path.endswith(route)), None)
