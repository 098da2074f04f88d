"""The product: environments, probes, validations and exports."""

from probes import released_names

released_names.install()
