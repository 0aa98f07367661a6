"""The arguments of `send_email`, and the mail that they stand for. The approver sees the same draft that is sent."""

import re
from dataclasses import dataclass
from typing import Annotated, Any
from uuid import UUID, uuid4, uuid5

from django.template.defaultfilters import filesizeformat
from pydantic import AfterValidator, Field, field_validator, model_validator

from agents.sources.mail import addresses
from agents.sources.mail.addresses import Mailbox
from agents.tools.contract import Arguments, Call
from qadra.connections import kinds
from qadra.core import storage
from qadra.core.errors import Invalid, NotFound
from qadra.core.storage import FileTooLarge, StoredFile

MAX_RECIPIENTS = 100
"""Every mail server must take this many for one mail."""
MAX_ATTACHMENTS = 50
MAX_ATTACHED_BYTES = 25_000_000
MAX_REFERENCES = 50
MAX_HEADER_LENGTH = 900
"""A line of a mail may have 998 characters, and a word cannot be folded."""

_MESSAGE_ID = re.compile(rf"<?([!-;=?-~]{{1,{MAX_HEADER_LENGTH}}})>?")


def _message_id(text: str) -> str:
    if not (match := _MESSAGE_ID.fullmatch(text.strip())):
        raise ValueError("must be a mail's Message-ID, such as <4711@example.com>")
    return f"<{match[1]}>"


Address = Annotated[str, AfterValidator(addresses.checked)]
MessageId = Annotated[str, AfterValidator(_message_id)]


class EmailArguments(Arguments):
    to: list[Address] = Field(
        min_length=1, max_length=MAX_RECIPIENTS, description="Each is ann@example.com or Ann Lee <ann@example.com>."
    )
    cc: list[Address] = Field([], max_length=MAX_RECIPIENTS)
    subject: Annotated[str, AfterValidator(addresses.one_line)] = Field(max_length=MAX_HEADER_LENGTH)
    text: str = Field(description="Plain text.")
    attachments: list[UUID] = Field([], max_length=MAX_ATTACHMENTS, description="The ids of stored files.")
    in_reply_to: MessageId | None = Field(None, description="The Message-ID of the mail that this answers.")
    references: list[MessageId] = Field([], description="The References of the mail that this answers.")

    @field_validator("to", "cc", mode="before")
    @classmethod
    def _takes_one_address(cls, value: Any) -> Any:
        return _as_list(value)

    @field_validator("attachments", mode="before")
    @classmethod
    def _keeps_only_ids(cls, value: Any) -> Any:
        """Drop the rest of a file's reference, whose name and size its writer could have made up."""
        return [each.get("id") if isinstance(each, dict) else each for each in _as_list(value)]

    @field_validator("in_reply_to", mode="before")
    @classmethod
    def _may_be_empty(cls, value: Any) -> Any:
        return value or None

    @field_validator("references", mode="before")
    @classmethod
    def _keeps_what_threads(cls, value: Any) -> Any:
        """Keep the first id and the latest. Another mail's header, however odd or long, must not stop a reply."""
        given = value.replace("><", "> <").split() if isinstance(value, str) else _as_list(value)
        ids = [each for each in given if not isinstance(each, str) or _MESSAGE_ID.fullmatch(each.strip())]
        return ids[:1] + ids[1:][1 - MAX_REFERENCES :]

    @model_validator(mode="after")
    def _has_few_enough_recipients(self) -> "EmailArguments":
        if len(self.to) + len(self.cc) > MAX_RECIPIENTS:
            raise ValueError(f'"to" and "cc" may have {MAX_RECIPIENTS} addresses between them')
        return self


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


@dataclass(frozen=True)
class Attachment:
    file: StoredFile

    @property
    def name(self) -> str:
        """The file's name, without what a mail program would hide or decode, so that it arrives as it was approved."""
        return "".join(each if each.isprintable() else "_" for each in self.file.name).replace("=?", "=_")

    def __str__(self) -> str:
        return f"{self.name} ({filesizeformat(self.file.size)})"


@dataclass(frozen=True, kw_only=True)
class Draft:
    sender: Mailbox
    to: list[Mailbox]
    cc: list[Mailbox]
    subject: str
    text: str
    attachments: list[Attachment]
    in_reply_to: str | None
    references: list[str]
    message_id: str

    @classmethod
    def of(cls, call: Call) -> "Draft":
        """Return the mail of a call, if its caller may read each attachment. This reads the database."""
        assert call.target.connection
        arguments: EmailArguments = call.arguments
        sender = addresses.parse(kinds.options_of(call.target.connection).sender)
        # Mailboxes drop a second mail with the same id, so a retry that was edited must not have the first one's.
        unique = uuid5(call.idempotency_key or uuid4(), arguments.model_dump_json())
        return cls(
            sender=sender,
            to=[addresses.parse(each) for each in arguments.to],
            cc=[addresses.parse(each) for each in arguments.cc],
            subject=arguments.subject,
            text=arguments.text,
            attachments=_attachments(call),
            in_reply_to=arguments.in_reply_to,
            references=list(dict.fromkeys(filter(None, [*arguments.references, arguments.in_reply_to]))),
            message_id=f"<{unique}@{sender.domain}>",
        )

    @property
    def recipients(self) -> list[str]:
        return list(dict.fromkeys(each.address for each in (*self.to, *self.cc)))

    @property
    def needs_utf8(self) -> bool:
        """Whether an address is not ASCII before its "@", which only a server with SMTPUTF8 can carry."""
        return not "".join([self.sender.address, *self.recipients]).isascii()

    def preview(self) -> dict[str, str]:
        parts = {
            "From": str(self.sender),
            "To": "\n".join(map(str, self.to)),
            "Cc": "\n".join(map(str, self.cc)),
            "Subject": self.subject,
            "In reply to": self.in_reply_to,
            "Attachments": "\n".join(map(str, self.attachments)),
            "Text": self.text,
        }
        return {label: text for label, text in parts.items() if text}


def _attachments(call: Call) -> list[Attachment]:
    """Return a call's files. An error names none, since every operator can read a direct call's errors."""
    files = []
    for number, file_id in enumerate(call.arguments.attachments, 1):
        try:
            files.append(storage.readable(call.caller.actor, file_id, execution_id=call.caller.execution_id))
        except NotFound:
            raise Invalid(f"attachment {number} is not a stored file that the sender may read") from None
    if (size := sum(file.size for file in files)) > MAX_ATTACHED_BYTES:
        raise FileTooLarge(f"the attachments have {size:,} bytes, and a mail's may have {MAX_ATTACHED_BYTES:,}")
    return [Attachment(file) for file in files]
