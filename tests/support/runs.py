from probes.core.turn import Ask
from probes.environments import lookup
from probes.runs import running


def probe(actor, slug, prompt="hello", **options):
    return running.probe(actor, lookup.environment(slug), Ask(prompt, attempts=1), running.Options(**options)).wait()


def validate(actor, slug):
    return running.validate(actor, lookup.environment(slug), running.Options(confirmed=True)).wait()
