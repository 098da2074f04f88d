from probes.core.turn.attempts import Ask
from probes.environments import lookup
from probes.runs import starting


def probe(actor, slug, prompt="hello", **options):
    return starting.probe(actor, lookup.environment(slug), Ask(prompt, attempts=1), starting.Options(**options)).wait()


def validate(actor, slug):
    return starting.validate(actor, lookup.environment(slug), starting.Options(confirmed=True)).wait()
