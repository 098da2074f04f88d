from probes.core.turn.attempts import Ask
from probes.environments import lookup
from probes.runs.probes import start


def probe(actor, slug, prompt="hello", **options):
    return start.probe(actor, lookup.environment(slug), Ask(prompt, attempts=1), start.Options(**options)).wait()


def validate(actor, slug):
    return start.validate(actor, lookup.environment(slug), start.Options(confirmed=True)).wait()
