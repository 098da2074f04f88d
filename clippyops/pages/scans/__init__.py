"""The scans that came through the scanner endpoint, and checks of finished scans."""
