"""A scan that ran on the platform, read through its data-plane API. Nothing here sends anything but GET."""
