from django.dispatch import Signal

checked = Signal()  # sent with `environment` and `result`, a ProbeResult, after each scheduled validation
