from django.db import models


class Submission(models.Model):
    """A form that is being answered, or was a moment ago. See `repeats.py`."""

    digest = models.CharField(primary_key=True, max_length=64)  # keyed, of all that was sent
    browser = models.CharField(max_length=64)  # a keyed digest of its CSRF cookie
    process = models.TextField()
    awaited = models.BooleanField(default=False)  # the same form has arrived again
    answer = models.TextField(default="")  # encrypted, and blank until there is one
    final = models.BooleanField(default=False)  # whether the answer also holds for a repeat that arrives after it
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.digest
