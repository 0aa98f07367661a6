from django.db import models


class Submission(models.Model):
    """A form that has been sent and has taken effect."""

    digest = models.CharField(primary_key=True, max_length=64)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
    reply = models.TextField(blank=True, help_text="Encrypted under a key that only the sender's browser holds.")

    class Meta:
        db_table = "form_submissions"

    def __str__(self) -> str:
        return self.digest
