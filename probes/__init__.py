"""The product: environments, probes, validations and exports."""
