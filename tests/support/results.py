from probes.runs.models import Record


def suggest(number, setting, value):
    """Give a stored probe's diagnosis this suggestion."""
    record = Record.objects.get(pk=number)
    record.result["diagnosis"] |= {"setting": setting, "suggestion": value}
    record.save()
