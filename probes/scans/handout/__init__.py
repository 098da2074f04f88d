"""The one-page report of a scan, for somebody who will not open ClippyOps."""
