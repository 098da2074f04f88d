"""Running the product: gunicorn, the background loop, health, logs, the data folder and backups."""
