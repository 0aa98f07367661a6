from django.conf import settings
from django.db import models

from agents.models.runs import Run
from qadra.core.db import JSONText
from qadra.core.models import Record, Tenant


class Conversation(Record):
    """A member's chat with the assistant, or with the flow or the agent that it is pinned to."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="conversations")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False)
    title = models.CharField(max_length=200, blank=True)
    # Not a foreign key: a conversation outlives its flow, and must not then turn into one with the assistant.
    flow_id = models.UUIDField(null=True)
    agent = models.CharField(max_length=64, blank=True)
    connection = models.CharField(max_length=64, blank=True)

    class Meta:
        db_table = "conversations"
        indexes = [models.Index(fields=["owner", "-created_at"], name="conversations_of_owner")]

    def __str__(self) -> str:
        return str(self.id)


class Message(Record):
    """One message of a conversation. A reply is written by its run, or else by the one execution that it started."""

    class Role(models.TextChoices):
        USER = "user"
        ASSISTANT = "assistant"

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages", db_index=False)
    position = models.PositiveIntegerField()
    role = models.CharField(max_length=16, choices=Role)
    content = models.TextField(null=True)  # noqa: DJ001 - null until the reply is written
    partial = models.TextField(
        blank=True, default="", db_default="", help_text="The text that had streamed, if the reply is unfinished."
    )
    run = models.OneToOneField(Run, models.SET_NULL, null=True, related_name="+")
    unscrubbed = JSONText(default=dict, help_text="The fields of its run that quote the question, as they really were.")

    class Meta:
        db_table = "conversation_messages"
        constraints = [models.UniqueConstraint(fields=["conversation", "position"], name="one_message_per_position")]

    def __str__(self) -> str:
        return f"{self.role} at {self.position}"


class ReplyExecution(models.Model):
    """An execution of a flow that a reply started."""

    execution = models.OneToOneField("flows.Execution", models.CASCADE, primary_key=True, related_name="+")
    message = models.ForeignKey(Message, models.SET_NULL, null=True, related_name="started")

    class Meta:
        db_table = "conversation_executions"

    def __str__(self) -> str:
        return str(self.pk)
